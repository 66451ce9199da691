"""The Curie-Weiss model, with a constant field or random ones."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from bayeslimits.immutable import Immutable
from bayeslimits.numerics import Floats, Indices
from bayeslimits.numerics.gaussian import between
from bayeslimits.numerics.roots import find_roots
from bayeslimits.priors import Constant, Prior
from bayeslimits.theory.instances import SpinInstance
from bayeslimits.theory.mean_field import MeanField, States
from bayeslimits.theory.solutions import FixedPoints, SpinLimits, Values, shaped
from bayeslimits.theory.thresholds import Thresholds
from bayeslimits.validation import number, numbers, whole_number

#: The largest β times the coupling. Beyond it the thermal crossover is narrower than floats resolve.
COLDEST = 1e6
_SCANNED = np.append(np.geomspace(0.97, 30, 256), np.geomspace(33, 1e4, 40))


class _Ranked(NamedTuple):
    """Fixed points with their free energies and, for each temperature, indices into them (-1: none)."""

    states: States
    free_energy: Floats
    optimal: Indices
    metastable: Indices
    algorithmic: Indices


@dataclass(frozen=True)
class CurieWeiss(Immutable):
    """Spins of ±1 with energy H = -(J/n) Σ_{i<j} s_i s_j - Σ h_i s_i.

    The free energy is the minimum over m of J m²/2 - E ln 2cosh(β (J m + h)) / β: Theorems 2.1 and 3.1
    of Barbier and Macris, "The adaptive interpolation method for proving replica formulas".

    Parameters
    ----------
    coupling
        J, which is positive.
    field
        A number, or a prior from which each spin's field is drawn.
    """

    coupling: float = 1.0
    field: float | Prior = 0.0

    def __post_init__(self) -> None:
        self._set(coupling=number("coupling", self.coupling, above=0))
        if not isinstance(self.field, Prior):
            self._set(field=number("field", self.field))

    @cached_property
    def field_law(self) -> Prior:
        """The law of a spin's field, constant or not."""
        return self.field if isinstance(self.field, Prior) else Constant(self.field)

    @cached_property
    def _equation(self) -> MeanField:
        return MeanField(self.coupling, self.field_law)

    def _checked(self, beta: ArrayLike) -> Floats:
        return numbers("beta", beta, above=0, at_most=COLDEST / self.coupling)

    def _ranked(self, beta: Floats) -> _Ranked:
        states = temperature, magnetization, stable = self._equation.states(beta)
        free_energy = self._equation.free_energy(beta[temperature], magnetization)
        first = temperature.searchsorted(np.arange(len(beta)))
        # A field too weak to show in the free energy's digits still picks the sign.
        bias = 4e-16 * np.abs(free_energy) * np.sign(magnetization * self.field_law.mean)
        order = np.lexsort((free_energy - bias, ~stable, temperature))
        several = np.bincount(temperature, stable, len(beta)) > 1
        pull = np.sign(self._equation.response(beta, 0 * beta))[temperature]
        nearest = np.lexsort((np.abs(magnetization), ~stable | (pull * magnetization < 0), temperature))
        metastable = np.where(several, order[np.minimum(first + 1, len(order) - 1)], -1)
        return _Ranked(states, free_energy, order[first], metastable, nearest[first])

    def solve(self, *, beta: ArrayLike) -> SpinLimits:
        """The free energy and magnetization, and the best metastable state, at each inverse temperature."""
        given = self._checked(beta)
        values = np.empty((4, given.size))
        for start in range(0, given.size, 4096):
            ranked = self._ranked(given.ravel()[start : start + 4096])
            both = np.column_stack([[ranked.free_energy, ranked.states.magnetization], [np.nan, np.nan]])
            values[:, start : start + 4096] = *both[:, ranked.optimal], *both[:, ranked.metastable]
        return SpinLimits(
            model=repr(self),
            unit="beta",
            beta=shaped(given, given),
            free_energy=shaped(values[0], given),
            magnetization=shaped(values[1], given),
            metastable_free_energy=shaped(values[2], given),
            metastable_magnetization=shaped(values[3], given),
            status="theorem",
        )

    def fixed_points(self, *, beta: float) -> FixedPoints:
        """Every self-consistent magnetization at one temperature, mirror images included."""
        beta = number("beta", self._checked(beta))
        (_, magnetization, stable), free_energy, optimal, _, algorithmic = self._ranked(np.array([beta]))
        mirrored = len(magnetization) - 1 if self.field_law.is_symmetric else 0
        order = np.abs(np.arange(-mirrored, len(magnetization)))
        drawn = np.linspace(-1, 1, 401)
        return FixedPoints(
            model=repr(self),
            unit="beta",
            control=beta,
            overlap=magnetization[order] * np.where(np.arange(len(order)) < mirrored, -1, 1),
            error=None,
            potential=free_energy[order],
            stable=stable[order],
            optimal=int(optimal[0]) + mirrored,
            algorithmic=int(algorithmic[0]) + mirrored,
            profile_overlap=drawn,
            profile_potential=self.potential(drawn, beta=beta),
            status="theorem",
        )

    def potential(self, m: ArrayLike, conjugate: ArrayLike | None = None, *, beta: ArrayLike) -> Values:
        """The one-parameter potential or, given the ``conjugate`` field m̂, the two-parameter one; broadcasts.

        For a constant field the latter is -ln 2cosh(m̂) / β - J m²/2 + (m̂/β - h) m; random fields add their
        fluctuation βh - βE h inside the cosh. Its min over m of the max over m̂ is the free energy.
        """
        given = (
            numbers("m", m, at_least=-1, at_most=1),
            numbers("conjugate", 0 if conjugate is None else conjugate),
        )
        shape = np.broadcast_arrays(*given, self._checked(beta))
        m, field, beta = (array.ravel() for array in shape)
        if conjugate is None:
            return shaped(self._equation.free_energy(beta, m), shape[0])
        shift = field - beta * self.field_law.mean
        values = (shift * m - self._equation.log_partition(beta, shift)) / beta - self.coupling * m**2 / 2
        return shaped(values, shape[0])

    def constrained_free_energy(self, m: ArrayLike, *, beta: ArrayLike) -> Values:
        """Energy less entropy over β at magnetization ``m``: the two-parameter potential's max over m̂."""
        m, beta = np.broadcast_arrays(numbers("m", m, at_least=-1, at_most=1), self._checked(beta))
        flat, law = beta.ravel(), self.field_law.law
        bound = 40 + flat * np.abs(np.append(law.atoms[0], law.edges)).max()
        shift = find_roots(
            lambda x, index: self._equation.response(flat[index], x) - m.ravel()[index], -bound, bound
        )
        return self.potential(m, (shift + flat * law.mean).reshape(m.shape), beta=beta)

    def thresholds(self) -> Thresholds:
        """The values of ``beta`` at which states appear, turn unstable or take over.

        They are bracketed on a grid of β J from 1 to 1e4, whose steps are 1.4% up to 30.
        """
        return self._thresholds

    @cached_property
    def _thresholds(self) -> Thresholds:
        lower, upper = _SCANNED[:-1] / self.coupling, _SCANNED[1:] / self.coupling
        grid = np.append(lower, upper[-1])[None]
        while grid.size and grid[0, -1] / grid[0, 0] > 1 + 1e-12:
            labels = self._labels(grid.ravel()).reshape(3, *grid.shape)
            row, cell = np.nonzero(np.diff(labels, axis=2).any(axis=0))
            lower, upper = grid[row, cell], grid[row, cell + 1]
            grid = np.linspace(lower, upper, 9, axis=1)[
                np.append(True, lower[1:] > upper[:-1] * (1 + 1e-8))[: len(row)]
            ]
        events = np.array([float(f"{value:.12g}") for value in grid[:, 0]])
        before, after = (
            self._ranked(events * factor) if len(events) else None for factor in (1 - 1e-9, 1 + 1e-9)
        )
        if before is None or after is None:
            return Thresholds(None, None, None, None, (), (), "beta", "theorem", "theorem")
        return self._classified(events, before, after)

    def _labels(self, beta: Floats) -> Indices:
        """What changes at a transition: the number of states, which is best, and whether zero is stable."""
        (temperature, magnetization, stable), _, optimal, _, _ = self._ranked(beta)
        first = temperature.searchsorted(np.arange(len(beta)))
        rank = np.cumsum(stable)[optimal] - (np.cumsum(stable) - stable)[first]
        return np.array([np.bincount(temperature, stable), rank, stable[first] & (magnetization[first] == 0)])

    def _classified(self, events: Floats, before: _Ranked, after: _Ranked) -> Thresholds:
        def change(which: str) -> Floats:
            return np.abs(
                np.subtract(*(side.states.magnetization[getattr(side, which)] for side in (after, before)))
            )

        labels = self._labels(events * (1 - 1e-9)), self._labels(events * (1 + 1e-9))
        jumps, found_jumps, zero_flips = (
            change("optimal") > 2e-2,
            change("algorithmic") > 2e-2,
            labels[0][2] != labels[1][2],
        )
        transitions = events[jumps | (zero_flips & (change("optimal") > 0))]
        behind = [side.optimal != side.algorithmic for side in (before, after)]
        algorithmic = np.append(transitions, events[behind[0]])
        if behind[1][-1]:
            algorithmic = np.append(algorithmic, np.inf)

        def first(values: Floats) -> float | None:
            return float(values[0]) if len(values) else None

        return Thresholds(
            information=first(transitions[::-1]),
            algorithmic=first(np.sort(algorithmic)[::-1]),
            spinodal=first(events[(labels[1][0] > labels[0][0]) & ~zero_flips]),
            weak=first(events[zero_flips]),
            transitions=tuple(events[jumps].tolist()),
            amp_transitions=tuple(events[found_jumps].tolist()),
            unit="beta",
            status="theorem",
            amp_status="theorem",
        )

    def sample(self, n: int, *, beta: float, rng: Any = None) -> SpinInstance:
        """Draw ``n`` fields, and spins exactly from their Gibbs law."""
        n, beta = whole_number("n", n, at_most=10**6), number("beta", self._checked(beta))
        rng = np.random.default_rng(rng)
        fields = self.field_law.sample(n, rng)
        values, counts = np.unique(beta * fields, return_counts=True)
        shift = _draw_shared_field(values, counts, beta * self.coupling / n, rng)
        spins = np.where(rng.random(n) < expit(2 * (beta * fields + shift)), 1.0, -1.0)
        return SpinInstance(fields, spins, beta)


def _draw_shared_field(fields: Floats, counts: Indices, variance: float, rng: np.random.Generator) -> float:
    """Draw x with density ∝ exp(-x² / (2 variance)) Π 2cosh(field + x), given which spins are independent.

    The log of the product is convex, so it lies below its chords, and each cell is bounded by a normal law.
    """
    from scipy.stats import truncnorm

    def convex(x: Floats) -> Floats:
        return np.array([np.logaddexp(fields + point, -fields - point) @ counts for point in x])

    reach = variance * counts.sum() + 9 * np.sqrt(variance)
    edges = np.linspace(-reach, reach, 17)
    heights = convex(edges)
    while True:
        slopes, deviation = np.diff(heights) / np.diff(edges), np.sqrt(variance)
        centres = slopes * variance
        lower, upper = (edges[:-1] - centres) / deviation, (edges[1:] - centres) / deviation
        log_masses = heights[:-1] - slopes * edges[:-1] + centres * slopes / 2 + between(lower, upper)[0]
        cell = int(np.argmax(log_masses + rng.gumbel(size=len(slopes))))
        x = centres[cell] + deviation * truncnorm.rvs(lower[cell], upper[cell], random_state=rng)
        height = convex(np.array([x]))[0]
        if np.log(rng.random()) < height - heights[cell] - slopes[cell] * (x - edges[cell]):
            return float(x)
        edges, heights = np.insert(edges, cell + 1, x), np.insert(heights, cell + 1, height)
