"""Quadrature, interpolation and stable special functions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

#: Of double precision; NumPy's annotations lose track of the exact type in ordinary arithmetic.
Floats = NDArray[Any]
Mask = NDArray[np.bool_]
Indices = NDArray[np.integer[Any]]
