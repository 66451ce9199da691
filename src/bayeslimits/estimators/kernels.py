"""The compiled loops over the columns of a design.

They share one file because Numba's disk cache does not notice edits to a callee in another. They draw no
random numbers: the caller passes them in, so each is a plain function of its arguments.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

# Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
compiled = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})


class Columns(NamedTuple):
    """Column ``j`` is ``steps[j] * values[starts[j]:starts[j + 1]]``; ``rows`` is empty unless sparse."""

    values: NDArray[Any]
    starts: Indices
    rows: NDArray[np.uint32]
    steps: Floats


class Chain(NamedTuple):
    """What the sampler's kernels change in place."""

    coefficients: Floats
    residual: Floats
    #: The residual's components along the directions whose coefficients are integrated out.
    projection: Floats
    #: For each feature: visits, summed inclusion probabilities, summed squares of the coefficient.
    tallies: Floats


class Conditions(NamedTuple):
    """What the sampler's kernels hold fixed."""

    #: Each column's components along the integrated directions.
    components: Floats
    #: The share of each leading direction that integration removes; the others keep everything.
    removed: Floats
    prior_log_odds: float
    #: The variance of a non-zero coefficient, over the noise variance.
    slab_ratio: float
    noise_variance: float


@compiled
def _inner(left: NDArray[Any], right: NDArray[Any]) -> Any:
    total = right.dtype.type(0)
    for i in range(left.size):
        total += right.dtype.type(left[i]) * right[i]
    return total


@compiled
def _add_multiple(target: NDArray[Any], factor: float, source: NDArray[Any]) -> None:
    rounded = target.dtype.type(factor)
    for i in range(source.size):
        target[i] += rounded * target.dtype.type(source[i])


@compiled
def _column_inner(columns: Columns, j: int, vector: NDArray[Any]) -> float:
    start, stop = columns.starts[j], columns.starts[j + 1]
    if columns.rows.size == 0:
        return columns.steps[j] * _inner(columns.values[start:stop], vector)
    total = 0.0
    for i in range(start, stop):
        total += columns.values[i] * vector[columns.rows[i]]
    return columns.steps[j] * total


@compiled
def _add_column(target: NDArray[Any], factor: float, columns: Columns, j: int) -> None:
    start, stop = columns.starts[j], columns.starts[j + 1]
    factor *= columns.steps[j]
    if columns.rows.size == 0:
        _add_multiple(target, factor, columns.values[start:stop])
    else:
        for i in range(start, stop):
            target[columns.rows[i]] += factor * columns.values[i]


@compiled
def project(columns: Columns, vector: NDArray[np.float32], out: Floats) -> None:
    """Write each column's inner product with ``vector`` to ``out``."""
    for j in range(out.size):
        out[j] = _column_inner(columns, j, vector)


@compiled
def combine(columns: Columns, weights: Floats, out: NDArray[np.float32]) -> None:
    """Add the weighted sum of the columns to ``out``."""
    # Backwards, to start with the columns that `project` has just left in the processor's cache.
    for j in range(weights.size - 1, -1, -1):
        if weights[j] != 0:
            _add_column(out, weights[j], columns, j)


@compiled
def _set_coefficient(columns: Columns, chain: Chain, components: Floats, j: int, value: float) -> None:
    change = chain.coefficients[j] - value
    if change != 0:
        chain.coefficients[j] = value
        _add_column(chain.residual, change, columns, j)
        _add_multiple(chain.projection, change, components[j])


@compiled
def _tally(chain: Chain, given: Conditions, j: int, field: float, precision: float) -> float:
    """Record and return the chance that feature ``j`` is non-zero, given its Gaussian likelihood."""
    mean = field / precision
    odds_against = math.exp(-given.prior_log_odds - 0.5 * mean * field / given.noise_variance)
    probability = 1 / (1 + odds_against * math.sqrt(given.slab_ratio * precision))
    chain.tallies[j, 0] += 1
    chain.tallies[j, 1] += probability
    chain.tallies[j, 2] += probability * (mean * mean + given.noise_variance / precision)
    return probability


@compiled
def scan(
    columns: Columns, norms: Floats, chain: Chain, given: Conditions, features: Indices, draws: Floats
) -> None:
    """Draw each feature's coefficient in turn, given all the others.

    ``draws`` has a row of uniform and a row of standard normal numbers, one for each feature.
    """
    for turn in range(features.size):
        j = features[turn]
        field, norm = _column_inner(columns, j, chain.residual), norms[j]
        components = given.components[j]
        for i in range(given.removed.size):
            weighted = components[i] * given.removed[i]
            field -= weighted * chain.projection[i]
            norm -= weighted * components[i]
        norm = max(norm, 0.0)
        field += norm * chain.coefficients[j]
        precision = norm + 1 / given.slab_ratio
        value = 0.0
        if draws[0, turn] < _tally(chain, given, j, field, precision):
            value = field / precision + draws[1, turn] * math.sqrt(given.noise_variance / precision)
        _set_coefficient(columns, chain, given.components, j, value)


@compiled
def _toggle(table: Floats, active: NDArray[np.bool_], j: int) -> None:
    """Bring feature ``j`` into the block's regression, or take it out (the sweep operator).

    For an inactive feature the diagonal holds its precision and the last column its field, with the active
    coefficients integrated out. For the active ones they hold minus the covariance, and the mean.
    """
    inverse = 1 / table[j, j]
    signed = -inverse if active[j] else inverse
    pivot_row = table[j]
    for i in range(active.size):
        if i != j:
            entry = table[i, j]
            _add_multiple(table[i], -entry * inverse, pivot_row)
            table[i, j] = entry * signed
    for i in range(pivot_row.size):
        pivot_row[i] *= signed
    pivot_row[j] = -inverse
    active[j] = not active[j]


@compiled
def _relocate(table: Floats, active: NDArray[np.bool_], noise: float, pick: float, place: float) -> None:
    """Take one effect at random, and draw its position among the block's free features."""
    size = active.size
    count = 0
    for i in range(size):
        count += active[i]
    if count == 0:
        return
    j, skipped = -1, int(pick * count)
    while skipped >= 0:
        j += 1
        skipped -= active[j]
    gains, spreads = np.empty(size), np.empty(size)
    best = 0.0
    for i in range(size):
        ratio = table[j, i] / table[j, j]
        precision = table[i, i] - ratio * table[j, i]
        field = table[i, size] - ratio * table[j, size]
        if i == j:
            precision, field = -1 / table[j, j], -table[j, size] / table[j, j]
        free = (i == j or not active[i]) and precision > 0
        gains[i] = 0.5 * field * field / (precision * noise) if free else 0.0
        spreads[i] = 1 / math.sqrt(precision) if free else 0.0
        best = max(best, gains[i])
    total = 0.0
    for i in range(size):
        if gains[i] > best - 40:
            total += math.exp(gains[i] - best) * spreads[i]
        gains[i] = total
    target = 0
    while target < size - 1 and gains[target] <= place * total:
        target += 1
    if target != j:
        _toggle(table, active, j)
        _toggle(table, active, target)


@compiled
def _fill_table(
    columns: Columns, chain: Chain, given: Conditions, members: Indices, gram: Floats, table: Floats
) -> None:
    """The block's normal equations, with its own coefficients put back into the residual."""
    size = members.size
    for i in range(size):
        j = members[i]
        field = _column_inner(columns, j, chain.residual)
        components = given.components[j]
        for other in range(given.removed.size):
            field -= components[other] * given.removed[other] * chain.projection[other]
        for other in range(size):
            table[i, other] = gram[i, other]
            field += gram[i, other] * chain.coefficients[members[other]]
        table[i, i] += 1 / given.slab_ratio
        table[i, size] = field


@compiled
def _draw_active(table: Floats, active: NDArray[np.bool_], noise: float, normals: Floats) -> None:
    """Replace the last column by a joint draw of the coefficients, one conditional at a time."""
    size = active.size
    for j in range(size):
        if not active[j]:
            table[j, size] = 0.0
        elif table[j, j] < 0:
            # With minus the deviation in the pivot's last entry, one row operation conditions
            # both the covariances and the mean of a later coefficient.
            mean, deviation = table[j, size], normals[j] * math.sqrt(-noise * table[j, j])
            table[j, size] = -deviation
            for i in range(j + 1, size):
                if active[i]:
                    _add_multiple(table[i, j + 1 :], -table[j, i] / table[j, j], table[j, j + 1 :])
            table[j, size] = mean + deviation


@compiled
def update_block(
    columns: Columns, chain: Chain, given: Conditions, members: Indices, gram: Floats, draws: Floats
) -> None:
    """Draw the support within a block with its coefficients integrated out, then the coefficients.

    ``draws`` has three rows of uniform and a row of standard normal numbers, one for each member.
    """
    size = members.size
    table, active = np.empty((size, size + 1)), np.zeros(size, dtype=np.bool_)
    _fill_table(columns, chain, given, members, gram, table)
    for i in range(size):
        if chain.coefficients[members[i]] != 0:
            _toggle(table, active, i)
    count = 0
    for i in range(size):
        precision, field = table[i, i], table[i, size]
        if active[i]:
            precision, field = -1 / precision, -field / precision
        precision = max(precision, 1 / given.slab_ratio)
        if (draws[0, i] < _tally(chain, given, members[i], field, precision)) != active[i]:
            _toggle(table, active, i)
        count += active[i]
    for move in range(min(2 * count, size, 24)):
        _relocate(table, active, given.noise_variance, draws[1, move], draws[2, move])
    _draw_active(table, active, given.noise_variance, draws[3])
    for i in range(size):
        _set_coefficient(columns, chain, given.components, members[i], table[i, size])
