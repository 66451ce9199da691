"""Models that differ in one parameter, each read along its control parameter."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from bayeslimits.numerics import Floats
from bayeslimits.theory.curie_weiss import COLDEST, CurieWeiss
from bayeslimits.theory.glm import GLM
from bayeslimits.theory.solutions import Pair
from bayeslimits.theory.spiked import SpikedModel
from bayeslimits.theory.sublinear import SublinearGLM
from bayeslimits.theory.thresholds import Thresholds
from bayeslimits.theory.wishart import SpikedWishart

#: The units of each kind of model; the first is the default.
_UNITS = {
    GLM: ("alpha", "gamma"),
    SublinearGLM: ("gamma",),
    SpikedModel: ("snr", "scaled_snr"),
    CurieWeiss: ("beta",),
}


def family_of(model: Any, name: str) -> Callable[[float], Any]:
    """A function as it is; for a model, the function that sets its argument, or one of its parts'."""
    if callable(model):
        return model
    _units_of(model)
    own = _arguments(model)
    if name in own:
        return lambda value: dataclasses.replace(model, **{name: value})
    owners = [slot for slot, part in own.items() if name in _arguments(part)]
    if len(owners) != 1:
        problem = f"both {' and '.join(owners)} have" if owners else f"{model!r} has no"
        raise ValueError(f"{problem} argument {name}: give a function of {name} that returns the model")
    return lambda value: dataclasses.replace(
        model, **{owners[0]: dataclasses.replace(own[owners[0]], **{name: value})}
    )


def _arguments(part: Any) -> dict[str, Any]:
    fields = dataclasses.fields(part) if dataclasses.is_dataclass(part) else ()
    return {field.name: getattr(part, field.name) for field in fields if field.init}


def _units_of(model: Any) -> tuple[str, ...]:
    for kind, units in _UNITS.items():
        if isinstance(model, kind):
            return units
    raise ValueError(f"model must be a model such as GLM(...), or a function that returns one; got {model!r}")


def describe(models: list[Any]) -> str:
    """What the models have in common: their text, with a dot for each number that varies."""
    texts = [re.split(r"((?<![\w.])-?\d[\d.]*(?:e[+-]?\d+)?)", repr(model)) for model in models]
    if len(set(map(len, texts))) > 1:
        return type(models[0]).__name__
    return "".join(parts[0] if len(set(parts)) == 1 else "·" for parts in zip(*texts, strict=True))


class Column:
    """One model along the control parameter ``unit``, by default its own."""

    def __init__(self, model: Any, unit: str | None) -> None:
        units = _units_of(model)
        self.model, self.unit = model, units[0] if unit is None else unit
        if self.unit not in units:
            raise ValueError(f"unit must be {' or '.join(units)} for {type(model).__name__}, got {unit!r}")
        self._factor = self._strength() if self.unit == "scaled_snr" else 1.0
        own = model.thresholds(self.unit) if isinstance(model, GLM) else model.thresholds()
        self.thresholds = _rescaled(own, self._factor, self.unit)

    def _strength(self) -> float:
        """What multiplies snr when the spike is scaled to unit power and, for Wishart, to a square."""
        law = self.model.signal_law
        if isinstance(self.model, SpikedWishart):
            strength = np.sqrt(self.model.aspect) * law.left.second_moment * law.right.second_moment
        else:
            strength = law.second_moment**self.model.order
        if strength < 1e-280:
            raise ValueError("the spike is too weak for its snr to be a floating-point number")
        return strength

    @property
    def typical_control(self) -> float:
        """Where the model's behaviour changes, within a few decades."""
        if self.unit == "beta":
            return 1 / self.model.coupling
        if self.unit == "snr":
            return 1 / self._strength()
        return self.model.rho if self.unit == "alpha" else 1.0

    def quantities(self, control: Floats) -> dict[str, Floats]:
        """The magnetization, or the optimal and algorithmic errors as shares of the signal's power."""
        if self.unit == "beta":
            coldest = COLDEST / self.model.coupling
            magnetization = self.model.solve(beta=np.minimum(control, coldest)).magnetization
            return {"magnetization": np.where(control <= coldest, magnetization, np.nan)}
        if not isinstance(self.model, SpikedModel):
            limits = self.model.solve(**{self.unit: control})
            return {"error": limits.mmse / limits.second_moment, "amp_error": limits.amp_mse / limits.second_moment}
        limits = self.model.solve(snr=control / self._factor)  # type: ignore[attr-defined]
        best, found, power = (
            value.left if isinstance(value, Pair) else value
            for value in (limits.overlap, limits.amp_overlap, limits.second_moment)
        )
        return {"error": 1 - best / power, "amp_error": 1 - found / power}


def _rescaled(thresholds: Thresholds, factor: float, unit: str) -> Thresholds:
    single = {name: getattr(thresholds, name) for name in thresholds.columns()}
    return dataclasses.replace(
        thresholds,
        **{name: value * factor for name, value in single.items() if value is not None},
        transitions=tuple(value * factor for value in thresholds.transitions),
        amp_transitions=tuple(value * factor for value in thresholds.amp_transitions),
        unit=unit,
    )
