"""The Fisher information of a curved activation, with the outcome on one even grid.

The likelihood on a panel of z is computed once and shared, as a matrix product, by every normal law of z
that reaches the panel. That is many times faster than nested quadrature, but the cost grows with the
outcome's range in noise deviations.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from bayeslimits.channels.profile import Profile
from bayeslimits.numerics import Floats, Indices
from bayeslimits.numerics.quadrature import NODES, PROJECTION, WEIGHTS, halve, lattice

#: The widest range of the outcome, in noise deviations, for which the grid pays.
WIDEST_RANGE = 8000
_RADIUS = 7.0
_CELLS_PER_CHUNK = 1_500_000


class OutcomeGrid:
    """For z within ``bound``; beyond it the activation is held constant."""

    def __init__(self, profiles: list[tuple[float, Profile]], noise_var: float, bound: float) -> None:
        self._profiles, self._noise, self._bound = profiles, np.sqrt(noise_var), bound
        values = self._outcomes(
            np.concatenate([np.linspace(-bound, bound, 4096), *(p.corners for _, p in profiles)])
        )
        self._lowest = values.min() - _RADIUS - 1
        #: In noise deviations.
        self.range = values.max() + _RADIUS + 1 - self._lowest

    def _outcomes(self, z: Floats) -> Floats:
        """Each branch's noiseless outcome, in noise deviations."""
        held = np.clip(z, -self._bound, self._bound)
        return np.array([profile.function(held) for _, profile in self._profiles]) / self._noise

    @cached_property
    def _edges(self) -> Floats:
        """Edges between which one Gauss rule resolves the likelihood."""
        edges = np.unique(
            np.clip(np.concatenate([p.edges for _, p in self._profiles]), -self._bound, self._bound)
        )
        lower, upper, kept = edges[:-1], edges[1:], [edges]
        while len(lower):
            values = self._outcomes((lower + upper)[:, None] / 2 + (upper - lower)[:, None] / 2 * NODES)
            steep = np.abs(np.diff(values) / np.diff(NODES)).max(axis=(0, 2)) > 3.5
            bent = np.abs(values @ PROJECTION[:, 1:3]).max(axis=(0, 2)) > 1e-6
            split = (steep | bent) & (upper - lower > 1e-9 * self._bound)
            lower, upper = halve(lower[split], upper[split])
            kept.append(lower)
        return np.unique(np.concatenate(kept))

    def fisher_information(self, mean: Floats, variance: Floats) -> Floats:
        """E score², for flat arrays."""
        deviation, step = np.sqrt(variance), 0.45
        information = np.empty(len(mean))
        # Neighbours in this order share the most panels.
        pending = np.lexsort((mean, np.round(np.log2(deviation))))
        while len(pending) and step > 0.05:
            chunks = np.array_split(pending, int(len(pending) * self.range / step / _CELLS_PER_CHUNK) + 1)
            even, odd = np.hstack([self._half_sums(mean[rows], deviation[rows], step) for rows in chunks])
            information[pending] = even + odd
            # The whole grid's error is about the square of the difference between its two halves.
            allowed = 3e-5 * np.sqrt((even + odd) * (even + odd + np.median(information)))
            pending, step = pending[np.abs(even - odd) > allowed], step / 2
        return information / variance

    def _half_sums(self, mean: Floats, deviation: Floats, step: float) -> Floats:
        """The variance times the information, from the even and from the odd points of the grid."""
        row, lower, upper = self._panels(mean, deviation)
        starts = np.flatnonzero(np.append(True, (np.diff(lower) != 0) | (np.diff(upper) != 0)))
        half = (upper - lower)[starts, None] / 2
        offsets = half * (1 + NODES)
        outcomes = self._outcomes(lower[starts, None] + offsets) - self._lowest
        first = np.maximum((outcomes.min(axis=2) - _RADIUS) / step, 0).astype(int)
        last = ((outcomes.max(axis=2) + _RADIUS) / step).astype(int) + 2
        origin = first.min() // 2 * 2
        grid = np.arange(last.max()) * step
        sums = np.zeros((len(mean), 2, len(grid) - origin))
        for panel, (rows, left) in enumerate(zip(np.split(row, starts[1:]), lower[starts], strict=True)):
            spread = deviation[rows, None]
            standard = (offsets[panel] + (left - mean[rows, None])) / spread
            kernel = np.exp(-0.5 * standard * standard) * (WEIGHTS * half[panel] / spread)
            both = np.hstack([kernel, kernel * standard]).reshape(-1, len(NODES))
            for (weight, _), values, a, b in zip(
                self._profiles, outcomes[:, panel], first[:, panel], last[:, panel], strict=True
            ):
                likelihood = np.exp(np.log(weight) - 0.5 * np.square(grid[a:b] - values[:, None]))
                sums[rows, :, a - origin : b - origin] += (both @ likelihood).reshape(len(rows), 2, -1)
        terms = np.square(sums[:, 1]) / (sums[:, 0] + 1e-200)
        return np.array([terms[:, ::2].sum(axis=1), terms[:, 1::2].sum(axis=1)]) * (step / (2 * np.pi))

    def _panels(self, mean: Floats, deviation: Floats) -> tuple[Indices, Floats, Floats]:
        """Every panel that each normal law reaches: its row and its two ends, with equal panels adjacent."""
        own = lattice(mean[:, None], deviation[:, None], _RADIUS, spacing=4.0)
        first, last = self._edges.searchsorted(own[:, 0]), self._edges.searchsorted(own[:, -1])
        counts = last - first
        shared = np.arange(counts.sum()) + np.repeat(first - np.cumsum(counts) + counts, counts)
        rows = np.append(
            np.repeat(np.arange(len(mean)), own.shape[1]), np.repeat(np.arange(len(mean)), counts)
        )
        edges = np.append(own, self._edges[shared])
        order = np.lexsort((edges, rows))
        rows, edges = rows[order], edges[order]
        panel = np.flatnonzero((rows[1:] == rows[:-1]) & (edges[1:] > edges[:-1]))
        panel = panel[np.lexsort((edges[panel + 1], edges[panel]))]
        return rows[panel], edges[panel], edges[panel + 1]
