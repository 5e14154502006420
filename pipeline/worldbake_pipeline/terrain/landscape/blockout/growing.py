"""A landscape grown from a blockout, with the same layout, summits and basins. Heights are in world cells."""

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.ambiguity import refuse_ambiguous_ground
from worldbake_pipeline.elevation.assumptions import percent
from worldbake_pipeline.elevation.masks import painted_mask
from worldbake_pipeline.elevation.readers import open_elevation
from worldbake_pipeline.elevation.void_filling import FilledDem
from worldbake_pipeline.elevation.water_detection import find_sea
from worldbake_pipeline.grids.distance import distance_to
from worldbake_pipeline.grids.flow_routing import components_with, drained_cells, joined_to_border, route
from worldbake_pipeline.grids.georeference import Georeference
from worldbake_pipeline.grids.noise import fractal, warped
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.resample import blur, smoothstep, warp
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.geology.relief import relief
from worldbake_pipeline.terrain.landscape import lowlands, sea_floor
from worldbake_pipeline.terrain.landscape.blockout.forms import Forms, large_forms
from worldbake_pipeline.terrain.landscape.blockout.landmarks import cap_mesas, fit_summits, hold_lakes, nearest_values
from worldbake_pipeline.terrain.landscape.blockout.recognition import overview, resized
from worldbake_pipeline.terrain.landscape.blockout.valleys import Target, cut_valleys
from worldbake_pipeline.terrain.landscape.dem.dem_report import report_reading
from worldbake_pipeline.terrain.landscape.global_grid import FINEST, Landscape, feature_scale, grid_step, sink_lakes
from worldbake_pipeline.terrain.landscape.sediment import colluvium, deposit
from worldbake_pipeline.terrain.landscape.stream_power import JITTER
from worldbake_pipeline.terrain.landscape.swales import swales

FORMS_SIDE = 320  # the most cells across the grid on which the large forms are found
# As shares of the map's side: how far outlines stray, the length of their bends, and how far a coast's bays reach.
BEND, BEND_WAVELENGTH, BAYS = 0.022, 0.17, 0.03
LOBES = {"mesas": 0.2, "lakes": 0.4}  # how far their outlines stray besides, as shares of their half-widths
SHED = 0.5  # cells of rock that all the land sheds as sediment
VALLEY, GORGE = 0.15, 0.8  # the slopes beside a lake's outflow: as it is cut before erosion, and as it is cleared after
LOWEST_FLOOR = 0.25  # of the height above the sea, so that no valley drowns
DEEPENING = 0.3  # the power of `stream_power.strength` by which valleys deepen


def _with_bays(seed: int, drawn: Array, sea: Array) -> tuple[Array, Array]:
    """The blockout and its sea, with bays and headlands along low coasts."""
    if sea.all() or not sea.any():
        return drawn, sea
    side, offshore, inland = float(np.sqrt(sea.size)), distance_to(~sea), distance_to(sea)
    land = nearest_values(np.where(inland > min(2, inland.max() - 0.5), drawn, np.nan))[0]
    reach = np.float32(BAYS * side) * smoothstep(0.5 * drawn.max(), 0.15 * drawn.max(), land).clip(0.3)
    bays = fractal(subkey(seed, "blockout bays"), Window.from_shape(sea.shape), 0.13 * side, 4, 0.6).clip(-1, 1)
    moved = joined_to_border(inland - offshore + reach * bays < 0)
    return np.where(moved, 0, np.where(sea, land, drawn)).astype(np.float32), moved


def _lobed(key: int, areas: Array, share: float) -> Array:
    """Some bool [z, x] areas with rounded corners, and with lobes and coves in proportion to each one's width."""
    if not areas.any():
        return areas
    inward, (labels, count) = distance_to(~areas), scipy.ndimage.label(areas)
    radii = scipy.ndimage.maximum(inward, labels, np.arange(count + 1))
    radius, outward = nearest_values(np.where(areas, radii[labels], np.nan).astype(np.float32))
    usual = float(np.median(radius[areas]))
    lobes = fractal(key, Window.from_shape(areas.shape), max(1.6 * usual, 4), 4, 0.55).clip(-1, 1)
    depth = blur((inward - outward).astype(np.float32), min(round(0.05 * usual**2) + 1, 200))
    return components_with(depth + share * radius * lobes > 0, inward > 0.6 * radius)


def _bent(seed: int, forms: Forms, sea: Array, shape: tuple[int, int]) -> tuple[Forms, Array]:
    """The forms and the sea on the global grid, with no straight line left in them."""
    grid, side = Window.from_shape(shape), float(np.sqrt(np.prod(shape)))
    keys = (subkey(seed, f"blockout bend {axis}") for axis in "xz")
    shifts = [fractal(key, grid, BEND_WAVELENGTH * side, 6, 0.55) * np.float32(BEND * side) for key in keys]

    def moved(field: Array) -> Array:
        return warp(resized(field.astype(np.float32), shape), *shifts)

    def marked(values: Array, where: Array) -> Array:
        return np.where(where, moved(nearest_values(values)[0]), np.float32(np.nan))

    marks = [marked(forms.summits, moved(np.isfinite(forms.summits)) > 0.05)]
    for name, values in (("mesas", forms.mesas), ("lakes", forms.lakes)):
        areas = moved(np.isfinite(values)) > 0.5
        marks.append(marked(values, _lobed(subkey(seed, f"blockout {name}"), areas, LOBES[name])))
    return Forms(moved(forms.heights), *marks), joined_to_border(moved(blur(sea.astype(np.float32), 2)) > 0.5)


def _forms(recipe: SizedRecipe, metres: Array, step: int) -> tuple[Forms, Array]:
    depth, width = Window(0, 0, *recipe.size).reduced(step).shape
    shape, ratio = (max(depth, 2), max(width, 2)), max(max(depth, width) / FORMS_SIDE, 1)
    drawn = resized(metres, tuple(max(round(side / ratio), 2) for side in shape))
    sea = find_sea(drawn, recipe.landscape.sea, np.zeros(drawn.shape, np.bool_))
    drawn, sea = _with_bays(recipe.seed, drawn / np.float32(recipe.cell_size * step * ratio), sea)
    forms = Forms(*(part * np.float32(step * ratio) for part in large_forms(drawn, sea)))
    forms, sea = _bent(recipe.seed, forms, sea, shape)
    return forms._replace(lakes=np.maximum(forms.lakes, np.float32(0.3)) if sea.any() else forms.lakes), sea


def _eroded(recipe: SizedRecipe, forms: Forms, sea: Array, step: int) -> tuple[Array, Array]:
    """The heights, with the sea and the lakes at their levels; and the sediment in them."""
    key, scale, wet = subkey(recipe.seed, "blockout"), feature_scale(recipe), np.isfinite(forms.lakes)
    water, wanted = sea | wet, hold_lakes(forms.heights, forms.lakes, sea, step, key, VALLEY)
    wanted = np.where(sea, np.float32(0), np.where(wet, forms.lakes, wanted))
    target = Target(wanted, water.astype(np.float32), blur(np.isfinite(forms.mesas).astype(np.float32), 4))
    change = cut_valleys(recipe, target, step)
    cells = wanted + np.where(change < 0, np.float32(recipe.landscape.carving**DEEPENING), 1) * change
    cells = cap_mesas(np.maximum(cells, LOWEST_FLOOR * wanted) if sea.any() else cells, forms.mesas, key)
    shed = np.full(cells.shape, SHED * recipe.geology.fans * scale, np.float32)
    cells += (sediment := deposit(key, cells, water, shed, step, scale) * np.isnan(forms.mesas))
    if step <= FINEST:
        cells += 0.5 * colluvium(cells) * ~water
        flow = route(cells, water, JITTER, key)  # in a hollow, it would draw swales along the grid
        cut = swales(cells, flow, step) * (blur((flow.filled > cells).astype(np.float32), 2) < 0.3)
        cells -= scale * warped(recipe.seed, "blockout swales", cut, 7, 1.5) * ~water
    if (protected := painted_mask(recipe.masks.protected, cells.shape)) is not None:
        cells += protected * (wanted - cells)
    cells = fit_summits(cells, forms.summits)
    cells -= np.float32(0.8) * (cells - np.nanmax([wanted, forms.summits])).clip(0)  # nothing outgrows the highest
    return np.where(water, wanted, cells), sediment


def _grow(recipe: SizedRecipe, file: FilledDem) -> Landscape:
    step, size, scale = grid_step(recipe), np.float32(recipe.cell_size), feature_scale(recipe)
    metres, key, assumed = overview(file), subkey(recipe.seed, "blockout drainage"), file.file.assumed
    sampling = max(recipe.size[0] // metres.shape[1], 1)
    refuse_ambiguous_ground(file.file, recipe.landscape, metres, float(metres.max()), recipe.cell_size, sampling)
    forms, sea = _forms(recipe, metres, step)
    cells, sediment = _eroded(recipe, forms, sea, step)
    if sea.any():
        cells = sea_floor.flood(recipe.seed, cells.clip(0), ~sea, step, scale, scale * sea_floor.DRAWN_DROWNING)
        sea = joined_to_border(cells < 0)
    cells = hold_lakes(cells, forms.lakes, sea, step, key, GORGE)
    cells = lowlands.silt_up(cells, flow := route(cells, sea | (cells < forms.lakes), 0.5, key), step)
    sink_lakes(recipe, cells, flow.receivers, drained_cells(flow) * np.float32(step * step), step)
    assumed.add("The file is taken for a blockout, and a landscape is grown from its layout (landscape.blockout).")
    report_reading(assumed, recipe, file.file, file.origins(Window(0, 0, *recipe.size), step))
    assumed.add(f"{percent(sea.mean())} of the map is sea (landscape.sea).")
    heights = (cells * size).astype(np.float32)
    return Landscape(
        heights,
        change=np.zeros(cells.shape, np.float32),
        sea=sea,
        flat_lakes=np.full(cells.shape, np.nan, np.float32),
        lowest=np.full((*cells.shape, 2), (step - 1) / 2, np.float32),
        step=step,
        low=float(heights.min()),
        high=float(heights.max()),
        worn=(forms.heights - cells).clip(0) * ~sea * size,
        sediment=sediment * size,
        assumed=assumed,
    )


def grow_blockout(recipe: SizedRecipe) -> tuple[Landscape, Georeference | None]:
    settings = recipe.landscape
    assert settings.file
    with open_elevation(settings.file, settings, relief(recipe), smooth=False) as file:
        return _grow(recipe, FilledDem(file, settings.sea)), file.georeference
