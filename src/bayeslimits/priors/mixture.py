"""Finite mixtures of normal laws and point masses, in closed form."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayeslimits.numerics import Floats
from bayeslimits.numerics.gaussian import log_normal, mix
from bayeslimits.numerics.quadrature import lattice, merged
from bayeslimits.priors.law import Law, relevant_radius

_NORMAL_EDGES = np.array([-36.0, -24, -16, -10, -6, -3, 0, 3, 6, 10, 16, 24, 36])
# Around the point where two atoms are equally likely, in units of the width of that crossover.
_CROSSOVER_EDGES = np.array([-80.0, -24, -7, 0, 7, 24, 80])


class MixtureLaw(Law):
    """Components of variance zero are atoms."""

    tolerance = 1e-13

    def __init__(self, weights: ArrayLike, means: ArrayLike, variances: ArrayLike) -> None:
        table = np.array(np.broadcast_arrays(means, variances, weights), dtype=float).reshape(3, -1)
        table = table[:, table[2] > 0]
        (self.means, self.variances), component = np.unique(table[:2], axis=1, return_inverse=True)
        self.weights = np.bincount(component.ravel(), table[2])
        mean = float(self.weights @ self.means)
        # A mean that is zero but for rounding must be zero: it decides whether a transition is sharp.
        self.mean = mean if abs(mean) > 1e-14 * (self.weights @ np.abs(self.means)) else 0.0
        self.variance = float(self.weights @ (self.variances + (self.means - self.mean) ** 2))
        mirror = np.lexsort((self.variances, -self.means))
        own, mirrored = np.array([self.means, self.variances, self.weights]), np.array([[-1], [1], [1]])
        self.is_symmetric = bool(
            np.all(np.abs(own - mirrored * own[:, mirror]) <= 1e-14 * np.abs(own).max(1)[:, None])
        )
        self._smooth = smooth = self.variances > 0
        self.atoms = (self.means[~smooth], self.weights[~smooth])
        self.continuous_mass = float(self.weights[smooth].sum())
        self.edges = np.unique(
            self.means[smooth, None] + np.sqrt(self.variances[smooth, None]) * _NORMAL_EDGES
        )

    def sample(self, size: int | tuple[int, ...], rng: Any) -> Floats:
        """Independent draws."""
        rng = np.random.default_rng(rng)
        component = rng.choice(len(self.weights), size, p=self.weights)
        noise = rng.standard_normal(size) if self.continuous_mass else 0.0
        return self.means[component] + np.sqrt(self.variances[component]) * noise

    def log_density(self, x: Floats) -> Floats:
        weights, means, variances = (
            array[self._smooth] for array in (self.weights, self.means, self.variances)
        )
        return np.logaddexp.reduce(np.log(weights) + log_normal(x[..., None] - means, variances), axis=-1)

    def posterior(self, observation: Floats, gain: Floats) -> tuple[Floats, Floats, Floats]:
        component = self._components_near(observation, gain)
        means, variances = self.means[component], self.variances[component]
        spread = 1 + gain**2 * variances if self.continuous_mass else 1.0
        deviation = observation - gain * means
        log_weights = log_normal(deviation, spread)
        if len(component) == 1:
            zeros = np.zeros(deviation.shape[1:])
            mean = means / spread + observation * (gain * variances / spread)
            return log_weights[0], mean[0] + zeros, (variances / spread)[0] + zeros
        log_weights += np.log(self.weights)[component]
        if not self.continuous_mass:
            return mix(log_weights, means, variances)
        # In a strong signal the components' means nearly coincide, so they are measured from y / gain.
        strong = gain**2 * self.variances.max() > 1
        inverse = strong / np.where(strong, gain, 1.0)
        offsets = np.where(strong, -deviation * inverse, means + observation * gain * variances) / spread
        log_density, offset, variance = mix(log_weights, offsets, variances / spread)
        return log_density, observation * inverse + offset, variance

    def _components_near(self, observation: Floats, gain: Floats) -> Any:
        """Indices along a new first axis: all components, or of many atoms the few that matter."""
        count, axes = len(self.weights), max(observation.ndim, np.ndim(gain))
        if count > 8 and not self.continuous_mass and np.min(gain, initial=np.inf) > 0:
            radius = relevant_radius(self.weights.min() / self.weights.max()) / np.min(gain, initial=np.inf)
            side = 1 + int((self.means.searchsorted(self.means + radius) - np.arange(count)).max())
            if 3 * side < count:
                first = np.clip(self.means.searchsorted(observation / gain) - side, 0, count - 2 * side)
                return first + np.arange(2 * side).reshape(-1, *[1] * axes)
        return np.arange(count).reshape(-1, *[1] * axes)

    def observation_edges(self, gain: Floats, rho: float) -> Floats:
        gain = gain[:, None]
        values, weights = self.sparse_atoms(rho)
        radius = relevant_radius(rho * self.weights.min())
        smooth = self._smooth
        widths = np.sqrt(1 + gain**2 * self.variances[smooth])
        parts = [lattice(gain * self.means[smooth], widths, radius), lattice(gain * values, 1.0, radius + 1)]
        if len(values) > 1:
            separation = gain * np.diff(values)
            shift = np.diff(np.log(weights)) / separation
            crossover = gain * (values[1:] + values[:-1]) / 2 - shift
            edges = crossover[..., None] + _CROSSOVER_EDGES / separation[..., None]
            edges[(separation < 5) | (np.abs(shift) > separation + radius)] = np.nan
            parts.append(edges.reshape(len(gain), -1))
        return merged(*parts)

    def asymptotic_snr(self, rho: float) -> float:
        values, weights = self.sparse_atoms(rho)
        # Confusing two atoms has probability exp(-760) from here on.
        gaps = (np.sqrt(1520) + np.sqrt(1520 + 2 * np.abs(np.diff(np.log(weights))))) / np.diff(values)
        return float(max([*gaps**2, *1e28 / self.variances[self._smooth]]))
