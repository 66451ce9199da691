"""The priors on the hyper-parameters. Variances are relative to the noise, on standardised features."""

from __future__ import annotations

import numpy as np
from scipy import special

from .kernels import Floats

#: The slab's variance has an inverse-gamma prior worth one effect with this squared z-score.
TYPICAL_SQUARED_SCORE = 10.0
#: In a classifier, the prior variance of the intercept and of each direction of the covariates. A flat
#: prior would leave no posterior when they separate the classes.
BINARY_FIXED_VARIANCE = 25.0
_BINARY_LARGEST_SLAB = 25.0
_LARGEST_SQUARED_SCORE = 1e12
_NO_DENSE_PART = 0.75


def largest_slab_ratio(samples: int, is_binary: bool) -> float:
    """Where the slab's prior is cut off: noiseless data would send its variance to infinity."""
    return _BINARY_LARGEST_SLAB if is_binary else _LARGEST_SQUARED_SCORE / samples


def log_odds_grid(features: int, nodes: int = 256) -> Floats:
    """Evenly spaced log odds of inclusion, from far fewer than one effect to far fewer than one null."""
    edge = np.log(max(features, 1)) + 4
    return np.linspace(-edge, edge, nodes)


def log_odds_log_prior(log_odds: Floats, features: float) -> Floats:
    """The log density that gives the expected number K of effects a density proportional to 1/(1 + K)²."""
    sparsity = special.expit(log_odds)
    return np.log(sparsity * (1 - sparsity)) - 2 * np.log1p(sparsity * features)


def dense_grid(is_binary: bool) -> tuple[Floats, Floats]:
    """Ratios of the dense part's variance to the noise's, starting with 0, and their log prior weights."""
    ratios = np.geomspace(0.1, 1e2, 13) if is_binary else np.geomspace(0.1, 1e4, 21)
    weights = ratios / (1 + ratios) ** 2
    weights *= (1 - _NO_DENSE_PART) / weights.sum()
    return np.append(0.0, ratios), np.log(np.append(_NO_DENSE_PART, weights))


def pick(log_weights: Floats, uniform: float | Floats) -> np.intp | np.ndarray:
    """Indices drawn in proportion to the weights, by inverting their running sum at ``uniform``."""
    running = np.exp(log_weights - log_weights.max()).cumsum()
    return running.searchsorted(uniform * running[-1], side="right")
