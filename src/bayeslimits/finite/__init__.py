"""Exact finite-size posteriors and adaptive interpolation."""
