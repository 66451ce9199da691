"""The loop that runs any message passing scheme, and the pieces that the schemes share."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from bayeslimits.estimators.gamp import State
from bayeslimits.numerics import Floats
from bayeslimits.priors import Posterior, SparsePrior

#: An error this small, relative to the signal's power, is exact recovery.
NEGLIGIBLE_ERROR = 1e-20
# A step's squared length equals the drop in error, so this bounds the relative drop.
_TOLERANCE = 1e-6
_DAMPING_STEP, _MOST_DAMPING = 0.1, 0.8
# Damping also rises at this interval, which quiets cycles longer than two steps.
_PATIENCE = 40
_SMALLEST_LANCZOS_SIZE = 20


class Scheme(Protocol):
    """Message passing on one instance."""

    #: The expected squared length of the signal.
    energy: float

    def start(self) -> State:
        """The first guess: the prior's mean, or a spectral estimate where that would never move."""

    def step(self, state: State, damping: float) -> State:
        """One iteration, which keeps the share ``damping`` of the old means and variances."""

    def prefers_mirror(self, state: State) -> bool:
        """Whether the observations cannot see the global sign, and all else favours the other one."""


def iterate(scheme: Scheme) -> Iterator[State]:
    """The start and every state after it, ending when they have settled.

    There is no damping, and so state evolution describes each step, until the iterates oscillate.
    """
    state, damping, steps, calm_steps = scheme.start(), 0.0, 0, 0
    last_move = np.zeros(state.mean.size)
    yield state
    while calm_steps < 2:
        previous, state = state, scheme.step(state, damping)
        if scheme.prefers_mirror(state):
            previous = previous._replace(mean=-previous.mean, score=-previous.score)
            state = scheme.step(previous, damping)
        yield state
        steps += 1
        move = (state.mean - previous.mean) / (1 - damping)
        scale = min(state.variance.sum(), state.mean @ state.mean)
        is_calm = move @ move <= _TOLERANCE * scale + NEGLIGIBLE_ERROR * scheme.energy
        calm_steps = calm_steps + 1 if is_calm else 0
        is_reversal = move @ last_move < -0.5 * np.linalg.norm(move) * np.linalg.norm(last_move)
        if is_reversal or steps % _PATIENCE == 0:
            damping = min(damping + _DAMPING_STEP, _MOST_DAMPING)
        last_move = move


def damped(old: Floats, new: Floats, damping: float) -> Floats:
    """``new``, but for the share ``damping`` of ``old``."""
    return damping * old + (1 - damping) * new


def denoise(law: SparsePrior, field: Floats, precision: float) -> Posterior:
    """The law times exp(field · x - precision · x² / 2), with ``log_density`` the log of its mass."""
    if precision * law.second_moment < 1e-100:
        zeros = np.zeros(field.size)
        return Posterior(zeros, zeros + law.mean, zeros + (law.second_moment - law.mean**2))
    observation = field / np.sqrt(precision)
    posterior = law.posterior(observation, precision)
    return posterior._replace(log_density=posterior.log_density + (observation**2 + np.log(2 * np.pi)) / 2)


def top_eigenvector(product: Callable[[Floats], Floats], size: int) -> Floats:
    """The unit eigenvector of the largest eigenvalue of a symmetric matrix, known by its product."""
    if size < _SMALLEST_LANCZOS_SIZE:
        return np.linalg.eigh(np.array([product(unit) for unit in np.eye(size)]))[1][:, -1]
    operator = LinearOperator((size, size), matvec=product, dtype=float)
    return eigsh(operator, k=1, which="LA", tol=1e-5, v0=np.random.default_rng(0).normal(size=size))[1][:, 0]


def linear_estimate(direction: Floats, power: float, snr: float) -> tuple[Floats, Floats]:
    """The best linear estimate and its errors, if ``direction`` is proportional to √snr · X + Z.

    X has mean zero and second moment ``power``.
    """
    error = power / (1 + snr * power)
    length = np.sqrt(direction.size * snr * power * error)
    return direction * (length / np.linalg.norm(direction)), np.full(direction.size, error)
