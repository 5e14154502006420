"""Where towns stand, from the global grid alone, so that every town is known before any land is baked.

Each setting scores the cells that have it. The settings then take turns, by their shares, at their best free cell.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.distance import nearest_true
from worldbake_pipeline.grids.focal import focal_any, focal_max
from worldbake_pipeline.grids.randomness import subkey, uniform
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.climate import TemperatureModel
from worldbake_pipeline.life.towns.names import name_town
from worldbake_pipeline.recipe.features.built import Site
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.recipe.town_definitions import SETTINGS, Setting
from worldbake_pipeline.store.format.towns import TownSite
from worldbake_pipeline.terrain.hydrology.lakes import FIRST_LAKE, SEA_BODY
from worldbake_pipeline.terrain.hydrology.network import Network
from worldbake_pipeline.terrain.landscape.global_grid import Landscape
from worldbake_pipeline.terrain.sketch.geometry import shape_of

Disc = tuple[float, float, float]  # x, z and radius, in cells
PITCH = 8  # the fewest world cells across a cell of the grid on which places are scored
# By setting: its share of the turns, and the least and greatest radius of its towns.
SHARES = {"harbour": 0.24, "confluence": 0.22, "ford": 0.2, "lake": 0.16, "mountain": 0.18}
RADII = {"harbour": (60, 72), "confluence": (56, 68), "ford": (46, 60), "lake": (50, 64), "mountain": (42, 52)}
SMALLEST_DRAWN, LARGEST = 28, 72  # radii
MAX_SHIFT = 32  # cells by which a town's square may lie from its site, once the real ground is known
OUTSKIRTS = 14  # cells past its radius in which a town still changes the ground and the trees
WATERSIDE = 22  # cells from a town's middle to its water
GENTLE, BUILDABLE_MOUNTAIN = 0.3, 0.8  # blocks for each cell
MOUNTAIN = 0.3  # the share of the world's relief above which a village is in the mountains
# On a grid coarser than `PITCH`, refinement cuts high ground into crags that the grid does not show. Towns then keep
# under so many blocks, and a mountain village stands in a valley, so far under peaks within so many cells.
CRAGS, PEAKS, PEAKS_WITHIN = 70, 130, 200
COLDEST = -5.0  # °C
FIRST_TOWN = 330  # cells from the spawn within which one town is placed before all others


class _Survey(NamedTuple):
    """[z, x] maps on a grid of `pitch` cells."""

    pitch: int
    blocks: Array  # the ground's height, in blocks
    bodies: Array
    dry: Array
    river: Array  # the width in cells of the river in each cell, or 0
    tributary: Array  # at a confluence, the width of the lesser river
    shallows: Array  # 0 to 1: how shallow the river is for its width
    hides_crags: bool


def _survey(recipe: SizedRecipe, landscape: Landscape, network: Network, block_height: float) -> _Survey:
    every, rivers = max(PITCH // landscape.step, 1), network.rivers
    pitch, bodies = every * landscape.step, network.bodies.grid[::every, ::every]
    river, tributary, shallows = np.zeros((3, *bodies.shape), np.float32)
    width, (upper, lower) = rivers["width"] / recipe.cell_size, rivers["edges"].T
    rows, columns = (
        (rivers[axis] // pitch).astype(np.intp).clip(0, side - 1) for axis, side in zip("zx", bodies.shape, strict=True)
    )
    np.maximum.at(river, (rows, columns), width)
    np.maximum.at(shallows, (rows, columns), 1 / (1 + rivers["depth"] / block_height / np.sqrt(width + 1)))
    lesser = np.full(width.size, np.inf, np.float32)
    np.minimum.at(lesser, lower, width[upper])
    joins = np.flatnonzero((np.bincount(lower, minlength=width.size) > 1) & (rivers["lake"] < 0))
    np.maximum.at(tributary, (rows[joins], columns[joins]), lesser[joins])
    dry = (bodies == 0) & (network.built[::every, ::every] == 0)
    blocks, hides_crags = (
        landscape.heights[::every, ::every] / block_height,
        recipe.landscape.generated and pitch > PITCH,
    )
    return _Survey(pitch, blocks, bodies, dry, river, tributary, shallows, hides_crags)


def _scores(survey: _Survey) -> Iterator[tuple[Setting, Array]]:
    """For each setting, how well each cell suits it. 0 is not at all."""
    pitch, blocks = survey.pitch, survey.blocks

    def around(values: Array, cells: int) -> Array:
        return scipy.ndimage.uniform_filter(values.astype(np.float32), 2 * max(round(cells / pitch), 1) + 1)

    def beside(water: Array, inland: Array | float = 0) -> tuple[Array, Array]:
        """1 at the right distance from some water, and 0 far from it; and the flat index of its nearest cell."""
        cells, nearest = nearest_true(water)
        inland = inland.ravel()[nearest] if isinstance(inland, np.ndarray) else inland
        off = (cells * pitch - max(WATERSIDE, pitch) - inland) / max(pitch, 10)
        return (1 - off * off).clip(0) * (cells > 0) * water.any(), nearest

    slope = np.hypot(*np.gradient(blocks, pitch))
    free, sea = survey.dry & (survey.river == 0), survey.bodies == SEA_BODY
    room = around(survey.dry / (1 + (slope / GENTLE) ** 4), 36) * free * (slope < GENTLE)
    lowest, highest = (extreme(blocks[survey.dry]) for extreme in (np.min, np.max))
    room *= (room > 0.35) & (blocks < (lowest + CRAGS if survey.hides_crags else np.inf))
    near, nearest = beside(sea)
    shelter = (1 - np.abs(around(sea, 140) - 0.28) / 0.4).clip(0.1)  # a bay has land on most sides
    yield "harbour", room * near * shelter * (blocks < 9) * (around(sea, 56) > 0.16)
    near, nearest = beside(survey.tributary >= 1.5, survey.river / 2)
    yield "confluence", room * near * np.sqrt(survey.tributary.ravel()[nearest])
    near, nearest = beside(survey.river >= 2.5, survey.river / 2)
    yield "ford", room * near * (survey.shallows * np.sqrt(survey.river.clip(0, 12))).ravel()[nearest]
    lakes = survey.bodies >= FIRST_LAKE
    near, nearest = beside(lakes)
    yield "lake", room * near * np.sqrt(around(lakes, 80).clip(0)) * (around(lakes, 80) > 0.1)
    if survey.hides_crags:
        above = focal_max(blocks, max(PEAKS_WITHIN // pitch, 1)) - blocks
        yield "mountain", room * focal_any(survey.river > 0, 1) * above * (above > PEAKS)
        return
    high = (blocks - lowest) / max(highest - lowest, 100)
    shelf = around(survey.dry / (1 + (slope / BUILDABLE_MOUNTAIN) ** 4), 28) * free * (slope < BUILDABLE_MOUNTAIN)
    yield "mountain", (shelf - 0.55).clip(0) * (high > MOUNTAIN) * high**2 * (0.3 + around(slope, 120).clip(0, 1))


def _best_of_squares(score: Array, side: int) -> tuple[Array, Array]:
    """The row and column of the best cell in each square of a lattice that has any, best first."""
    rows, columns = np.nonzero(score > 0)
    order = np.argsort(-score[rows, columns], kind="stable")
    squares = (rows[order] // side << 20) + columns[order] // side
    order = order[np.sort(np.unique(squares, return_index=True)[1])]
    return rows[order], columns[order]


def _candidates(survey: _Survey, usable: Array, spacing: int) -> list[tuple[float, Setting, int, int]]:
    """Each one's turn, setting, row and column, in the order of their turns."""
    found = []
    for setting, score in _scores(survey):
        rows, columns = _best_of_squares(score * usable, max(spacing // 4 // survey.pitch, 1))
        turns = np.arange(rows.size) / SHARES[setting] + SHARES[setting]  # the rarest starts
        found += [
            (turn, setting, row, column)
            for turn, row, column in zip(turns, rows.tolist(), columns.tolist(), strict=True)
        ]
    return sorted(found)


def _close(usable: Array, pitch: int, disc: Disc) -> None:
    """In place, take a disc out of a mask."""
    x, z, radius = (value / pitch for value in disc)
    box = Window(int(x), int(z), 1, 1).grown(int(radius) + 1).clipped(whole := Window.from_shape(usable.shape))
    down, across = np.arange(box.z, box.south) - z, np.arange(box.x, box.east) - x
    usable[box.within(whole)] &= np.add.outer(down * down, across * across) >= radius * radius


def _drawn_towns(recipe: SizedRecipe) -> list[tuple[Site, int, int, int]]:
    """Each site that asks for a town, with that town's x, z and radius."""
    towns = list[tuple[Site, int, int, int]]()
    for site in (site for site in recipe.drawn(Site) if site.town):
        shape = shape_of(site)
        middle = shape.centroid if shape.contains(shape.centroid) else shape.representative_point()
        x, z = (min(max(round(at), 0), side - 1) for at, side in zip(middle.coords[0], recipe.size, strict=True))
        radius = int(np.clip(np.sqrt(shape.area / np.pi), SMALLEST_DRAWN, LARGEST))
        for other, *place, reach in towns:
            if np.hypot(x - place[0], z - place[1]) < (least := radius + reach + 2 * OUTSKIRTS):
                raise InputError(f"features: the towns of {site.label} and {other.label} must lie {least} cells apart")
        towns.append((site, x, z, radius))
    return towns


def _settle(
    recipe: SizedRecipe, survey: _Survey, degrees: Array, spawn: tuple[int, int], closed: Sequence[Disc]
) -> Iterator[tuple[Setting, int, int]]:
    """Each town's setting, x and z. None has its middle in a `closed` disc."""
    pitch, usable = survey.pitch, degrees > COLDEST
    edge = -(-(MAX_SHIFT + OUTSKIRTS) // pitch)
    usable[:edge] = usable[-edge - 1 :] = usable[:, :edge] = usable[:, -edge - 1 :] = False
    for disc in closed:
        _close(usable, pitch, disc)
    candidates = _candidates(survey, usable, recipe.towns.spacing)
    at_hand = [one for one in candidates if np.hypot(one[3] * pitch - spawn[0], one[2] * pitch - spawn[1]) < FIRST_TOWN]
    for _, setting, row, column in at_hand[:1] + candidates:
        if usable[row, column]:
            _close(usable, pitch, (column * pitch, row * pitch, recipe.towns.spacing))
            yield setting, column * pitch, row * pitch


def choose_sites(
    recipe: SizedRecipe,
    landscape: Landscape,
    network: Network,
    warmth: TemperatureModel,
    block_height: float,
    spawn: tuple[int, int],
    hazards: Sequence[Disc],
) -> list[TownSite]:
    """The drawn towns, and then the others. Those keep clear of the spawn, of drawn sites and of `hazards`."""
    survey, key = _survey(recipe, landscape, network, block_height), subkey(recipe.seed, "towns")
    degrees = warmth.over(survey.blocks * block_height, Window.from_shape(survey.dry.shape), survey.pitch)
    drawn, sites = _drawn_towns(recipe), list[TownSite]()
    taken = {site.name for site, *_ in drawn if site.name}

    def new_name(setting: Setting, x: int, z: int) -> str:
        mean = float(degrees[z // survey.pitch, x // survey.pitch])
        taken.add(name := name_town(recipe.towns.names.values(), mean, setting, subkey(key, f"{x} {z}"), taken))
        return name

    for site, x, z, radius in drawn:
        sites.append(TownSite(site.name or new_name(SETTINGS[1], x, z), x, z, "drawn", radius))
    if not recipe.towns.enabled or not survey.dry.any():
        return sites
    circles = (shape_of(site).minimum_rotated_rectangle for site in recipe.drawn(Site))
    kept = [*hazards, (*spawn, 0), *((*box.centroid.coords[0], box.length / 4) for box in circles)]
    closed = [(x, z, radius + LARGEST + MAX_SHIFT + OUTSKIRTS) for x, z, radius in kept]
    closed += [(site.x, site.z, recipe.towns.spacing) for site in sites]
    for setting, x, z in _settle(recipe, survey, degrees, spawn, closed):
        least, most = RADII[setting]
        radius = least + int(uniform(key, np.array([x]), np.array([z]))[0] * (most - least + 1))
        sites.append(TownSite(new_name(setting, x, z), x, z, setting, radius))
    return sites
