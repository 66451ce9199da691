"""The models and the one solver that finds their fixed points."""
