"""Gradient and value noise on the world's own lattice, so that any two windows agree where they overlap."""

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.base.sharing import spread
from worldbake_pipeline.grids.bands import row_bands
from worldbake_pipeline.grids.randomness import fraction, scramble, subkey
from worldbake_pipeline.grids.resample import warp
from worldbake_pipeline.grids.window import Window

# Not a whole number, so that the lattices of the octaves never line up.
LACUNARITY = 1.97
# Brings one octave to about ±1.
GAIN = 2.0


@kernel
def _fade(t: np.float32) -> np.float32:
    return t * t * t * (t * (t * np.float32(6) - np.float32(15)) + np.float32(10))


@kernel
def _lattice_row(
    key: int, row: int, columns: Array, offsets: Array, values: Array, slopes: Array, gradient: bool
) -> None:
    """Fill `values` with the noise along one lattice row, and `slopes` with its slope across that row.

    All arrays are [x]. `columns` is the lattice column west of each cell, and `offsets` the fraction past it.
    """
    column = columns[0] - 1
    west_x = west_z = east_x = east_z = np.float32(0)
    for x in range(columns.size):
        if columns[x] != column:
            column = columns[x]
            west, east = scramble(key, column, row), scramble(key, column + 1, row)
            west_x, west_z = fraction(west, 0) - np.float32(0.5), fraction(west, 1) - np.float32(0.5)
            east_x, east_z = fraction(east, 0) - np.float32(0.5), fraction(east, 1) - np.float32(0.5)
        t = offsets[x]
        weight = _fade(t)
        if gradient:
            values[x] = west_x * t + weight * (east_x * (t - np.float32(1)) - west_x * t)
            slopes[x] = west_z + weight * (east_z - west_z)
        else:
            values[x], slopes[x] = (west_x + weight * (east_x - west_x)) * np.float32(1 / GAIN), 0


@kernel
def add_octave(
    out: Array, x0: int, z0: int, frequency: float, amplitude: float, key: int, ridged: bool, gradient: bool
) -> None:
    """Add one octave in place to `out`, float32 [z, x], whose first cell is (x0, z0).

    `frequency` is in lattice squares per cell. Without `gradient` it is value noise. At an amplitude of 1, a plain
    octave spans about ±1, and a ridged one −1.3 to 0.7. It is fast because hashing is done per lattice row; a row of
    cells is then one vectorised blend.
    """
    depth, width = out.shape
    shift = scramble(key, -1, -1)
    columns, offsets = np.empty(width, np.int64), np.empty(width, np.float32)
    for x in range(width):
        position = (x0 + x) * frequency + fraction(shift, 0)
        columns[x] = np.floor(position)
        offsets[x] = position - columns[x]
    north, north_slope = np.empty(width, np.float32), np.empty(width, np.float32)
    south, south_slope = np.empty(width, np.float32), np.empty(width, np.float32)
    scale, row = np.float32(amplitude), -(1 << 62)
    for z in range(depth):
        position = (z0 + z) * frequency + fraction(shift, 1)
        wanted = int(np.floor(position))
        if wanted != row:
            if wanted == row + 1:
                north, north_slope, south, south_slope = south, south_slope, north, north_slope
            else:
                _lattice_row(key, wanted, columns, offsets, north, north_slope, gradient)
            _lattice_row(key, wanted + 1, columns, offsets, south, south_slope, gradient)
            row = wanted
        t = np.float32(position - row)
        weight, line = _fade(t), out[z]
        for x in range(width):
            near = north[x] + north_slope[x] * t
            far = south[x] + south_slope[x] * (t - np.float32(1))
            value = (near + weight * (far - near)) * np.float32(2 * GAIN)
            line[x] += scale * (np.float32(0.7) - np.float32(2) * abs(value) if ridged else value)


def fractal(
    key: int, window: Window, wavelength: float, octaves: int, persistence: float = 0.5, ridged: bool = False
) -> Array:
    """Float32 [z, x]: octaves of noise from `wavelength` cells down, centred on 0 and mostly within ±1.

    Ridged octaves are folded at zero, which turns their zero lines into sharp crests.
    """
    out, frequency, amplitude, layers = np.empty(window.shape, np.float32), 1 / wavelength, 1.0, []
    for octave in range(octaves):
        if frequency > 0.51:  # finer than the cells can show
            break
        layers.append((frequency, amplitude, subkey(key, f"octave {octave}")))
        frequency *= LACUNARITY
        amplitude *= persistence

    def fill(rows: slice) -> None:
        out[rows] = 0
        for layer in layers:
            add_octave(out[rows], window.x, window.z + rows.start, *layer, ridged, True)

    spread(fill, row_bands(out.shape))
    return out


def warped(seed: int, name: str, field: Array, wavelength: float, amount: float) -> Array:
    """A float32 [z, x] field, bent by noise that moves it about `amount` cells."""
    grid = Window.from_shape(field.shape)
    shifts = [fractal(subkey(seed, f"{name} {axis}"), grid, wavelength, 4) * np.float32(amount) for axis in "xz"]
    return warp(field, *shifts)
