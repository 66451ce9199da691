"""Phase diagrams: a model's thresholds as one of its parameters varies."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayeslimits.numerics import Floats
from bayeslimits.progress import progress_bar
from bayeslimits.results import AccuracyError, Result
from bayeslimits.studies.phase_axis import natural_scale
from bayeslimits.studies.phase_family import Column, describe, family_of
from bayeslimits.theory.thresholds import Thresholds
from bayeslimits.validation import numbers

#: The most values along either axis. A printed diagram resolves about a tenth of this.
MOST_VALUES = 5000
_CONTROL_POINTS = 200
_BISECTIONS = 10
_NAMES = ("information", "algorithmic", "spinodal", "weak")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PhaseDiagram(Result):
    """Thresholds at each value of a parameter. NaN: no such transition; ``inf``: it is never reached."""

    #: The models in words, with a dot for each number that varies.
    model: str
    #: The parameter's name and its values, as given.
    parameter: str
    values: Floats
    #: The name of the control parameter, in which the thresholds are given.
    unit: str
    information: Floats
    algorithmic: Floats
    spinodal: Floats
    weak: Floats
    #: For each value, the thresholds in full: every jump, and the standing of the formulas.
    thresholds: tuple[Thresholds, ...]
    #: Further values with their thresholds, closing in on the places where a transition ends or changes kind.
    refinements: tuple[tuple[float, Thresholds], ...]
    #: The control parameter's values in the maps below, which have one row for each of ``values``.
    control: Floats
    #: The optimal and the algorithmic error, over the signal's power; for Wishart, of the left factor.
    error: Floats | None = None
    amp_error: Floats | None = None
    #: For spins, in place of the errors.
    magnetization: Floats | None = None

    drawn_by = "phase:plot_phase_diagram"

    def columns(self) -> dict[str, Any]:
        return {self.parameter: self.values} | {name: getattr(self, name) for name in _NAMES}

    def __repr__(self) -> str:
        best, others = (
            " or ".join(sorted({getattr(each, name) for each in self.thresholds}))
            for name in ("status", "amp_status")
        )
        return (
            f"{self.model}\n{super().__repr__()}\nThresholds are values of {self.unit}; nan where there is none."
            f" Information: {best}. The others: {others}."
        )


def phase_diagram(
    model: Any,
    /,
    *,
    unit: str | None = None,
    control: ArrayLike | None = None,
    progress: bool | None = None,
    **parameter: ArrayLike,
) -> PhaseDiagram:
    """The phases of a model in the plane of one parameter and its control parameter.

    Every threshold is solved for, so the boundaries do not depend on a grid of the control parameter.

    Parameters
    ----------
    model
        A function of one number that returns a model. Or a model, if the parameter is an argument of
        it, of its prior or of its channel.
    unit
        The control parameter: ``"alpha"`` or ``"gamma"`` for a GLM, ``"snr"`` or ``"scaled_snr"`` for a
        spiked model, ``"beta"`` for spins; by default the first. With M the second moment of an entry,
        ``scaled_snr`` is λ M^p at order p, and λ √aspect M_left M_right for Wishart.
    control
        Its values, which set the range that is drawn and the points of the error maps. By default they
        cover the transitions.
    progress
        Whether to show a progress bar; by default, in a terminal or notebook if the work is long.
    **parameter
        One keyword: the parameter's name, and its values.

    Examples
    --------
    >>> phase_diagram(lambda rho: GLM(Gaussian(), Linear(0), rho), rho=np.linspace(0.02, 1, 50)).plot()
    >>> phase_diagram(GLM(Rademacher(), ReLU(0.1), 0.01), noise_var=[0.01, 0.03, 0.1, 0.3, 1]).plot()
    """
    if len(parameter) != 1:
        raise ValueError(f"give one parameter and its values, such as rho=[0.1, 0.2]; got {list(parameter)}")
    ((name, given),) = parameter.items()
    if name in _NAMES:
        raise ValueError(f"{name} is the name of a threshold: give the parameter another")
    values, family = _axis(name, given), family_of(model, name)
    grid = None if control is None else np.unique(_axis("control", control, at_least=0)).astype(float)

    def column_at(value: float) -> Column:
        try:
            return Column(family(value), unit)
        except (ValueError, AccuracyError) as error:
            kind = AccuracyError if isinstance(error, AccuracyError) else ValueError
            raise kind(f"at {name} = {value:.9g}: {error}") from error

    with progress_bar("Phase diagram", len(values) + 1, progress) as advance:
        # The ends go first, so that a range which overshoots is refused before the work.
        columns = {}
        for value in dict.fromkeys([values.max().item(), *np.sort(values).tolist()]):
            columns[value] = column_at(value)
            advance()
        refinements = tuple(_refined({v: column.thresholds for v, column in columns.items()}, column_at))
        return _assembled(name, values, [columns[value] for value in values.tolist()], refinements, grid)


def _axis(name: str, given: ArrayLike, **bounds: float) -> Floats:
    values = numbers(name, given, **bounds)
    if values.ndim != 1 or values.size > MOST_VALUES or len(np.unique(values)) < 2:
        raise ValueError(f"{name} must be a list of 2 to {MOST_VALUES} different numbers")
    # A user's function may count with its argument.
    return np.array(given) if np.asarray(given).dtype.kind in "iu" else values


def _kind(thresholds: Thresholds) -> tuple[bool, ...]:
    missing = (getattr(thresholds, name) is None for name in _NAMES)
    return (*missing, thresholds.algorithmic == np.inf)


def _refined(
    known: dict[float, Thresholds], column_at: Callable[[float], Column]
) -> Iterator[tuple[float, Thresholds]]:
    """Bisect wherever neighbours differ in kind, unless the parameter seems to be a whole number."""
    if all(value == round(value) for value in known):
        return
    is_log = natural_scale(list(known)) == "log"
    cells = list(pairwise(sorted(known)))
    for _ in range(_BISECTIONS):
        changing, cells = [(a, b) for a, b in cells if _kind(known[a]) != _kind(known[b])], []
        for lower, upper in changing:
            middle = float(np.sqrt(lower) * np.sqrt(upper)) if is_log else (lower + upper) / 2
            # The user did not ask for this value, so failing on it only leaves the outline coarser.
            with suppress(ValueError, AccuracyError):
                known[middle] = column_at(middle).thresholds
                cells += [(lower, middle), (middle, upper)]
                yield middle, known[middle]


def _assembled(
    name: str, values: Floats, columns: list[Column], refinements: tuple, control: Floats | None
) -> PhaseDiagram:
    if len({column.unit for column in columns}) > 1:
        raise ValueError(f"the models must share one control parameter at every {name}")
    thresholds = tuple(column.thresholds for column in columns)
    lines = {key: np.array([getattr(each, key) for each in thresholds], dtype=float) for key in _NAMES}
    control = _default_control(columns) if control is None else control
    rows = [column.quantities(control) for column in columns]
    return PhaseDiagram(
        model=describe([column.model for column in columns]),
        parameter=name,
        values=values,
        unit=columns[0].unit,
        thresholds=thresholds,
        refinements=refinements,
        control=control,
        **lines,
        **{key: np.array([row[key] for row in rows]) for key in rows[0]},
    )


def _default_control(columns: list[Column]) -> Floats:
    """A grid that covers the transitions or, if there are none, the range in which the error falls."""
    lines = [(each.thresholds.information, each.thresholds.algorithmic, each.thresholds.weak) for each in columns]
    marks = np.array(lines, dtype=float)
    marks = marks[np.isfinite(marks) & (marks > 0)]
    if not len(marks):
        marks = np.concatenate([_smooth_range(column) for column in columns])
    if natural_scale(marks) == "log":
        return np.geomspace(marks.min() / 3, marks.max() * 3, _CONTROL_POINTS)
    return np.linspace(0, 1.3 * marks.max(), _CONTROL_POINTS + 1)[1:]


def _smooth_range(column: Column) -> Floats:
    """The controls at which 10% and 90% of the change in the error, or magnetization, has happened."""
    probe = column.typical_control * np.geomspace(1e-4, 1e5, 73)
    curve = next(iter(column.quantities(probe).values()))
    change = np.maximum.accumulate(np.abs(curve - curve[0]))
    if change[-1] < 1e-6:
        return np.array([column.typical_control])
    return probe[change.searchsorted(change[-1] * np.array([0.1, 0.9]))]
