"""Glacial erosion: troughs, cirques with their tarns, ribbon lakes and fjords.

Snow gathers above the snow line, follows the valleys, and melts below it. A glacier's width and depth grow as its
flux^0.3 (Hergarten, 2021), and it cuts a parabolic trough around its valley's stream. A small glacier cuts less
than the one that it joins, so side valleys hang. Where the ice thins toward its snout the floor rises again, and holds
a lake; a floor below 0 that reaches the coast is a fjord. Heights are in cells.
"""

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.flow_routing import route
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import subkey, uniform
from worldbake_pipeline.grids.resample import blur, smoothstep
from worldbake_pipeline.grids.window import Window

# The flux at which ice starts to erode, in world cells of snowfall at the peak's rate.
MIN_FLUX = 700.0
# At that flux, in cells: how far below its stream the ice cuts, and the half-width of its trough.
DEPTH, WIDTH = 3.0, 15.0
# A trough's wall rises by this share of its half-width, within that half-width.
WALL = 0.62
CONFINES = 60.0  # cells from a glacier within which high ground confines it
# A cirque's radius, the depth of its bowl, and the most that it cuts into a steep valley's head, in cells.
CIRQUE, BOWL, HEADWALL = 23.0, 6.0, 16.0
# Cells of height from one step in a trough's floor to the next. Behind each, the floor is scooped into a basin.
STEP = 16.0
# How much faster ice melts below the snow line than it gathers as far above.
MELT = 1.6
DEEPEST = 26.0  # below the sea


@kernel
def _flux(receivers: Array, order: Array, balance: Array) -> tuple[Array, Array]:
    """The ice through each cell, and the greatest flux that a single neighbour brings it. All arrays are flat."""
    flux, brought = balance.copy(), np.zeros(balance.size, np.float32)
    for cell in order:
        flux[cell] = max(flux[cell], 0)
        flux[receivers[cell]] += flux[cell]
        brought[receivers[cell]] = max(brought[receivers[cell]], flux[cell])
    return flux, brought


@kernel
def _scoop(heights: Array, ragged: Array, xs: Array, zs: Array, floors: Array, widths: Array, walls: Array) -> Array:
    """The heights, cut down to a parabolic bowl around each point. Positions and widths are in grid cells.

    `walls` are in height for each grid cell, and `ragged`, [z, x], multiplies the bowls' rise.
    """
    out = heights.copy()
    for index in range(xs.size):
        x0, z0, extent = xs[index], zs[index], 2.6 * widths[index]
        curve, floor = np.float32(walls[index] / widths[index]), np.float32(floors[index])
        west, east = max(int(x0 - extent), 0), min(int(x0 + extent) + 1, out.shape[1])
        # Past its half-width a bowl curves up ever faster, so that it leaves no edge where its square ends.
        flare = np.float32(0.12 / widths[index] ** 2)
        for z in range(max(int(z0 - extent), 0), min(int(z0 + extent) + 1, out.shape[0])):
            line, rough, down, start = out[z, west:], ragged[z, west:], np.float32(z - z0), np.float32(west - x0)
            for x in range(east - west):
                across = start + np.float32(x)
                squared = across * across + down * down
                line[x] = min(line[x], floor + curve * squared * (rough[x] + squared * flare))
    return out


def _steps(floors: Array, noise: Array, scale: float) -> Array:
    """What to cut from evenly falling floors, to leave treads that dip upstream between steep risers."""
    position = floors / (STEP * scale) + 0.5 * noise
    within = position - np.floor(position)
    depth = np.minimum(STEP * scale * (0.8 + 0.4 * noise), floors.clip(0))  # none by the sea, or at the lowest land
    return depth * np.minimum(1.3 * within, 2.4 * (1 - within))


def glaciate(
    seed: int, heights: Array, land: Array, step: int, strength: float, snow_line: float, scale: float
) -> Array:
    """New heights. `snow_line` is a share of the peak's height, and `scale`, up to 1, shrinks the forms."""
    peak, grid = float(heights.max()), Window.from_shape(heights.shape)
    if not strength or peak <= 0:
        return heights

    def noise(name: str, wavelength: float, octaves: int) -> Array:
        return fractal(subkey(seed, name), grid, max(wavelength * scale / step, 2), octaves, 0.6).clip(-1.5, 1.5)

    flow = route(blur(heights, 2), ~land, 0.5, subkey(seed, "ice"))
    balance = (heights.ravel() - np.float32(snow_line * peak)) / np.float32(peak * (1 - snow_line))
    balance = np.where(balance > 0, np.sqrt(balance.clip(0)), MELT * balance) * np.float32(step * step)
    # Ice melts over its tongue alone: the slopes beside it have none to lose.
    flux, brought = _flux(flow.receivers, flow.order, balance * np.where(balance > 0, 1, 2 * WIDTH / step).astype("f4"))
    threshold = max(MIN_FLUX * scale**2, 2.0 * step**2)
    ice = np.flatnonzero(flux >= threshold)
    size = (flux[ice] / threshold) ** 0.3
    zs, xs = np.divmod(ice, grid.width)
    floors = flow.filled.ravel()[ice]
    # Where no valley confines it, the ice spreads out, and cuts a wide and shallow basin.
    sides = scipy.ndimage.maximum_filter(heights, 2 * int(CONFINES * scale / step) + 1)[zs, xs] - floors
    confined = np.clip(sides / (0.8 * CONFINES * scale), 0.2, 1)
    cut = strength * scale * DEPTH * (size - 0.6) + _steps(floors, noise("valley steps", 420, 2)[zs, xs], scale)
    floors -= cut * np.sqrt(confined)
    widths = WIDTH * scale * np.sqrt(size / np.sqrt(confined)) * (1 + 0.25 * noise("trough widths", 160, 2)[zs, xs])
    widths = np.maximum(widths / step, 1.0)

    # Only some heads have a cirque, mostly high ones that deep ice did not bury. Its bowl runs down the valley.
    key, bowls, lips = subkey(seed, "cirques"), np.zeros(flux.size), np.full(flux.size, np.inf, np.float32)
    chance = 0.04 + 0.4 * smoothstep(0.3, 0.55, heights.ravel()[ice] / peak) / max(strength, 1) ** 2
    is_chosen = uniform(key, ice, np.zeros_like(ice)) < chance
    heads = ice[(brought[ice] < threshold) & (balance[ice] > 0) & is_chosen]
    sizes, run = 0.5 + 0.8 * uniform(key, heads, np.ones_like(heads)), [heads]
    while len(run) < int(1.8 * CIRQUE * scale / step):
        run.append(flow.receivers[run[-1]])
    for cells, share in zip(run, np.linspace(1, 0.5, len(run)), strict=True):
        bowls[cells], lips[cells] = np.maximum(bowls[cells], sizes * share), flow.filled.ravel()[run[-1]]
    # Its floor is cut back level with its lip, and then deeper.
    headwalls = (flow.filled.ravel() - lips)[ice].clip(0, HEADWALL * scale)
    floors -= min(strength, 1) * (BOWL * scale * bowls[ice] + headwalls)
    widths = np.maximum(widths, CIRQUE * scale * bowls[ice] / step)

    ragged = 1 + 0.55 * noise("trough walls", 50, 4)
    cut = _scoop(heights, ragged, xs.astype(np.float64), zs.astype(np.float64), floors, widths, WALL * step * confined)
    worn = smoothstep(0, 4 * scale, heights - cut)
    # A trace of the old valleys stays, so that no tarn is round, and the floors have knolls that the ice rode over.
    gullies = heights - blur(heights, 50)
    slopes = np.hypot(*np.gradient(cut, step)).astype(np.float32)
    knolls = (0.15 + 1.3 * smoothstep(0.03, 0.25, slopes)) * scale * noise("knolls", 36, 3)
    cut += worn * (blur(cut, 2) - cut + (0.4 + 0.5 * smoothstep(0.1, 0.6, slopes)) * gullies + knolls)
    depths = np.maximum(-cut, 0) / np.float32(DEEPEST * scale)
    return np.minimum(cut / np.sqrt(1 + depths * depths), np.where(heights < 0, heights, np.inf)).astype(np.float32)
