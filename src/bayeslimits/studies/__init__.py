"""Questions that combine models and estimators: plans, sweeps, forecasts and comparisons."""
