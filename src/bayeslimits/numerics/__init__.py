"""Quadrature, interpolation and stable special functions."""
