"""Printing JSON and saving pictures, for every command."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bayeslimits.results import Result
from bayeslimits.saving import atomic_path


def print_json(document: Mapping[str, Any]) -> None:
    """Print strict JSON, in which infinities are the strings "inf" and "-inf" and NaN is null."""
    print(json.dumps(_plain(document), indent=2, allow_nan=False))


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


def save_plot(result: Result, destination: Path) -> None:
    """Draw ``result`` into a file whose ending chooses the format."""
    import matplotlib
    import matplotlib.pyplot as plt

    matplotlib.use("agg")
    figure = np.ravel(result.plot())[0].figure
    with atomic_path(destination) as scratch:
        figure.savefig(scratch, dpi=200, format=destination.suffix[1:] or "png")
    plt.close(figure)
