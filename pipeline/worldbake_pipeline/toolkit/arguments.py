"""Checking arguments. Kernels check no bounds, so nothing reaches one except through here."""

import math
import numbers
from typing import Any

import numpy as np
from pydantic import ValidationError

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.base.settings import Settings
from worldbake_pipeline.base.validation import to_input_error

MAX_CELLS = 16_385**2
# The largest height and the smallest spacing. Within these, the square of any slope fits a float32.
MAX_HEIGHT, MIN_SPACING = 1e9, 1e-6


class Operator(Settings):
    """Frozen settings whose validation errors are `InputError`s that name the class and the argument."""

    def __init__(self, **arguments: Any) -> None:
        try:
            super().__init__(**arguments)
        except ValidationError as error:
            raise to_input_error(error, type(self).__name__, type(self), noun="argument") from None


def check_number(name: str, value: Any, least: float, most: float) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not least <= float(value) <= most:
        raise InputError(f"{name}: must be a number from {least:g} to {most:g} (got {value!r:.60})")
    return float(value)


def check_integer(name: str, value: Any, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        raise InputError(f"{name}: must be a whole number from {least:,} to {most:,} (got {value!r:.60})")
    return int(value)


def check_numeric_array(name: str, values: Any) -> Array:
    if np.ma.is_masked(values):
        raise InputError(f"{name}: has masked cells; fill them first")
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{name}: must be an array whose rows have one length") from None
    if array.dtype.kind not in "iufb":
        raise InputError(f"{name}: must be real numbers (got {values!r:.60})")
    return array


def check_heights(name: str, values: Any, copy: bool = True) -> Array:
    """A writable float32 [z, x] array in row order, which is the one type that the kernels are compiled for."""
    array = check_numeric_array(name, values)
    if array.ndim != 2 or not 0 < array.size <= MAX_CELLS:
        raise InputError(f"{name}: must be a [z, x] array of 1 to {MAX_CELLS:,} cells (got the shape {array.shape})")
    if not (float(array.min()) >= -MAX_HEIGHT and float(array.max()) <= MAX_HEIGHT):
        z, x = np.argwhere(~(np.abs(array.astype(np.float64)) <= MAX_HEIGHT))[0]
        raise InputError(f"{name}: must be finite and within ±{MAX_HEIGHT:g} (got {array[z, x]} at x={x}, z={z})")
    return np.array(array, np.float32, order="C", copy=True if copy or not array.flags.writeable else None)


def cell_positions(x: Any, z: Any, scale: float) -> tuple[Array, Array, tuple[int, ...]]:
    """World positions as two float64 [n] arrays in cells, and the shape that they broadcast to."""
    if type(x) is float and type(z) is float and math.isfinite(x + z):  # a fast path for a single point
        return np.array([x / scale]), np.array([z / scale]), ()
    xs, zs = check_numeric_array("x", x), check_numeric_array("z", z)
    try:
        xs, zs = np.broadcast_arrays(xs, zs)
    except ValueError:
        raise InputError(f"x and z: the shapes {xs.shape} and {zs.shape} do not match") from None
    if not (np.isfinite(xs).all() and np.isfinite(zs).all()):
        raise InputError("x and z: must be finite")
    with np.errstate(over="ignore"):
        return xs.astype(np.float64).ravel() / scale, zs.astype(np.float64).ravel() / scale, xs.shape
