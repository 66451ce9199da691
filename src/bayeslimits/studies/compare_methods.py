"""The methods that ``compare`` scores, each as a function from an instance to a fit."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri
from sklearn import linear_model
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

import bayeslimits
from bayeslimits.estimators.amp import amp
from bayeslimits.numerics import Floats
from bayeslimits.theory.glm import GLM
from bayeslimits.theory.instances import GLMInstance

#: The most numbers in one block of test rows.
BLOCK_ENTRIES = 2**21
_PENALTY_STEP, _PENALTY_STEPS = 0.85, 70
_NORMAL_QUANTILES = ndtri((np.arange(200) + 0.5) / 200)


class Fit(NamedTuple):
    """Coefficients in the units of the design, if there are any, and the expected outcome at new rows."""

    coefficients: Floats | None
    predict: Callable[[Floats], Floats]


Method = Callable[[GLM, GLMInstance, int], Fit]


def true_coefficients(model: GLM, instance: GLMInstance) -> Floats:
    """The vector w for which the channel sees z = design @ w."""
    return instance.signal / np.sqrt(model.rho * instance.signal.size)


def fit_amp(model: GLM, instance: GLMInstance, seed: int) -> Fit:
    """Message passing that is told the model, but not the signal."""
    result, nonzeros = amp(model, instance), model.rho * instance.signal.size
    coefficients = result.estimate / np.sqrt(nonzeros)
    doubts = np.sqrt(result.variance.sum() / nonzeros) * _NORMAL_QUANTILES
    return Fit(
        coefficients, lambda rows: model.channel.response((rows @ coefficients)[:, None] + doubts)[0].mean(1)
    )


def fit_best_lasso(model: GLM, instance: GLMInstance, seed: int) -> Fit:
    """The Lasso at the penalty that brings it nearest the true coefficients, which no real user can pick."""
    design, truth = np.asfortranarray(instance.design), true_coefficients(model, instance)
    highest = np.abs(instance.observations @ design).max() / len(design)
    best = current = np.zeros(truth.size)
    for share in _PENALTY_STEP ** np.arange(1, _PENALTY_STEPS):
        current = linear_model.lasso_path(
            design,
            instance.observations,
            alphas=[share * highest],
            coef_init=current.copy(),
            precompute=False,
            copy_X=False,
            check_input=False,
            tol=1e-3 * share,
            max_iter=20_000,
        )[1][:, 0]
        error, least = np.sum((current - truth) ** 2), np.sum((best - truth) ** 2)
        if error > 1.05 * least:
            break
        best = current if error < least else best
    return Fit(best, lambda rows: rows @ best)


def fit_estimator(estimator: Any, model: GLM, instance: GLMInstance, seed: int) -> Fit:
    """A fresh copy of a scikit-learn estimator, in which every unset ``random_state`` is ``seed``."""
    fitted, features = clone(estimator), instance.signal.size
    parameters = fitted.get_params().items()
    fitted.set_params(**{k: seed for k, value in parameters if k.endswith("random_state") and value is None})
    if not is_classifier(fitted):
        fitted.fit(instance.design, instance.observations)
        return Fit(_coefficients(fitted, features), lambda rows: np.ravel(fitted.predict(rows)))
    # A classifier would take levels such as 0.5 for a continuous outcome.
    levels, labels = np.unique(instance.observations, return_inverse=True)
    fitted.fit(instance.design, labels)
    if hasattr(fitted, "predict_proba"):
        return Fit(_coefficients(fitted, features), lambda rows: fitted.predict_proba(rows) @ levels)
    return Fit(_coefficients(fitted, features), lambda rows: levels[fitted.predict(rows)])


def _coefficients(fitted: Any, features: int) -> Floats | None:
    """Those of the original features, seen through searches, pipelines and other linear wrappers."""
    fitted = getattr(fitted, "best_estimator_", fitted)
    if isinstance(fitted, Pipeline) and len(fitted) > 1:
        transform = fitted[:-1].transform
        inner = _coefficients(fitted[-1], transform(np.zeros((1, features))).shape[1])
        return None if inner is None else _slopes(lambda rows: transform(rows) @ inner, features)
    if np.size(own := getattr(fitted, "coef_", ())) == features:
        return np.ravel(own)
    return _slopes(getattr(fitted, "decision_function", fitted.predict), features)


def _slopes(function: Callable[[Floats], Any], features: int) -> Floats | None:
    """The gradient of a function of rows, if it is a plane."""
    probes = np.random.default_rng(0).standard_normal((16, features))
    rows = np.vstack([probes, probes[:8] + probes[8:], np.zeros(features)])
    values = np.asarray(function(rows), dtype=float)
    if values.size != len(rows):
        return None
    origin, rises = values.flat[-1], values.ravel()[:-1] - values.flat[-1]
    if np.abs(rises[:8] + rises[8:16] - rises[16:]).max() > 1e-5 * np.abs(rises).max():
        return None
    block = max(BLOCK_ENTRIES // features, 1)
    units = (np.eye(min(block, features - first), features, first) for first in range(0, features, block))
    slopes = np.concatenate([np.ravel(function(rows)) for rows in units]) - origin
    return slopes if np.allclose(probes @ slopes, rises[:16], atol=1e-3 * np.abs(rises).max()) else None


def _tuned_logistic(l1_ratio: float) -> GridSearchCV:
    estimator = linear_model.LogisticRegression(l1_ratio=l1_ratio, solver="liblinear")
    strengths = np.geomspace(0.02, 20, 10) if l1_ratio else np.geomspace(1e-4, 100, 10)
    return GridSearchCV(estimator, {"C": strengths}, scoring="neg_log_loss", error_score="raise")


#: Makers of the named estimators: for a numeric outcome, and for one with two values.
_ESTIMATORS: dict[str, tuple[Callable[[], Any], Callable[[], Any]]] = {
    "sparse-bayes": (
        lambda: bayeslimits.SparseBayesRegressor(progress=False),
        lambda: bayeslimits.SparseBayesClassifier(progress=False),
    ),
    "lasso": (linear_model.LassoCV, partial(_tuned_logistic, 1.0)),
    "ridge": (partial(linear_model.RidgeCV, np.geomspace(1e-4, 1e7, 45)), partial(_tuned_logistic, 0.0)),
}
_TOLD_THE_MODEL: dict[str, Method] = {"amp": fit_amp, "best-lasso": fit_best_lasso}
NAMES = (*_TOLD_THE_MODEL, *_ESTIMATORS)


def named_method(name: str, is_binary: bool) -> Method:
    """One of ``NAMES``, in the form that suits the outcome."""
    if name not in NAMES:
        raise ValueError(f"estimators holds the name {name!r}, which is not one of {', '.join(NAMES)}")
    return _TOLD_THE_MODEL.get(name) or partial(fit_estimator, _ESTIMATORS[name][is_binary]())
