"""Zones: dry ground with a given biome, material or share of plants."""

from collections.abc import Callable, Mapping

import numpy as np
import shapely

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.masks import read_mask
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.resample import smoothstep, upsample
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.features.built import Zone
from worldbake_pipeline.recipe.features.drawn import MATERIALS
from worldbake_pipeline.terrain.sketch.drawn_layer import BUILT, CLEARED, PAINT, ROAD, SITE
from worldbake_pipeline.terrain.sketch.earthworks import FEATHER, RAGGED, Earthwork, Earthworks, outline_corridor
from worldbake_pipeline.terrain.sketch.geometry import Shape, centres, covered, filled

MASK_SIDE = 2048  # the most samples across a zone's mask
# A border strays by at most this share of its zone's area over its perimeter, so that a small zone keeps its shape.
STRAY = 0.6
# Of that, this share is in broad lobes, which zones that meet have in common. The rest follows the ground.
LOBES = 0.62
SPUR = 0.8  # cells of height over the land around it, at which the ground moves a border half as far as it can


def _retreat(window: Window, stride: int, seed: int, relief: Array) -> Array:
    """From −1 to 1: a border draws back from spurs and reaches up valleys, and is frayed where there are neither."""
    fraying = fractal(subkey(seed, "zones"), window, max(26 / stride, 2), 4, 0.62)
    return np.asarray((push := relief / SPUR + 0.7 * fraying) / (1 + np.abs(push)))


def _lobes(window: Window, stride: int, seed: int, cells: float) -> Array:
    """Int [2, z, x]: a displacement south and east. It keeps turning, so that no long side can stay straight."""
    turns = 1.3 * fractal(subkey(seed, "zones' lobes"), window, max(9 * cells / stride, 2), 2, 0.35)
    turns = turns + np.add(*centres(window, stride)) / (11 * cells)
    waves = 4 * np.abs((turns + np.array([0, 0.25])[:, None, None]) % 1 - 0.5) - 1
    return np.rint(waves * (1.5 - 0.5 * waves * waves) * (0.8 * cells / stride)).astype(np.intp)


def _past_the_edge(shape: Shape, whole: Window) -> Shape:
    """Where an outline runs along the map's edge, its zone goes on beyond that."""
    inner, outer = (shapely.box(inset, inset, whole.width - 1 - inset, whole.depth - 1 - inset) for inset in (1, 0))
    if inner.covers(shape):
        return shape
    return shape.buffer(1.5, join_style="mitre") | ((shape - inner).buffer(RAGGED + FEATHER) - outer)


def zone_share(earthwork: Earthwork, whole: Window, window: Window, stride: int, seed: int, relief: Array) -> Array:
    """0.5 at a zone's edge, and 1 well inside it."""
    assert isinstance(earthwork.feature, Zone)
    if (is_exact := earthwork.feature.exact) and (outline := earthwork.feature.outline):
        return filled([np.array([*ring, ring[0]]) for ring in (outline, *earthwork.feature.holes)], window, stride)
    retreat = 0 if is_exact else _retreat(window, stride, seed, relief)
    if mask := earthwork.feature.mask:
        step = max(1 << ((max(whole.shape) - 1) // MASK_SIDE).bit_length(), stride)
        share = upsample(read_mask(mask.file, whole.reduced(step).shape, mask.legend), step // stride, window).clip(
            0, 1
        )
        share = 1 - share if mask.invert else share
        return share - retreat * share * (1 - share)
    shape = earthwork.shape()
    stray, shape = min(RAGGED, STRAY * shape.area / shape.length), _past_the_edge(shape, whole)
    around = window.grown(margin := int(LOBES * stray / stride) + 1)
    apart = np.full(around.shape, reach := (1 - LOBES) * stray + FEATHER)
    edge = outline_corridor(shape, around, stride, reach)
    apart[edge.cells] = edge.apart
    apart = np.where(covered(shape, around, stride), -apart, apart)
    apart = apart[*np.indices(window.shape) + margin + _lobes(window, stride, seed, LOBES * stray)]
    return (0.5 - (apart + (1 - LOBES) * stray * retreat) / (2 * FEATHER)).clip(0, 1)


def paint_zones(
    maps: Mapping[str, Array],
    earthworks: Earthworks,
    window: Window,
    stride: int,
    seed: int,
    warmth: Mapping[str, Array],
    relief: Callable[[Window], Array],
) -> dict[str, Array]:
    """The layers `temperature`, `biome` and `drawn`, with the zones on their dry cells. Later ones lie over earlier.

    `warmth` has, for every biome in order, the lowest and the highest `temperature` that a zone of it may have.
    `relief` gives the cells of height by which the ground stands over the land around it.
    """
    near = list(earthworks.near(window, Zone, stride))
    layers = {name: maps[name].copy() if near else maps[name] for name in ("temperature", "biome", "drawn")}
    for earthwork, part in near:
        zone, cells = earthwork.feature, part.within(window)
        assert isinstance(zone, Zone)
        temperature, biome, drawn = (values[cells] for values in layers.values())
        share = zone_share(earthwork, earthworks.whole, part, stride, seed, relief(part))
        inside = (share > 0.5) & (maps["water_kind"][cells] == 0)
        if zone.over:
            inside &= np.isin(biome, [list(warmth).index(name) for name in zone.over])
        if zone.biomes:
            usual = np.array([warmth[name].mean() for name in zone.biomes])
            suited = np.abs(np.arange(256)[:, None] - usual).argmin(axis=1)  # by the value of `temperature`
            biome[inside] = np.array([list(warmth).index(name) for name in zone.biomes])[suited][temperature[inside]]
        if isinstance(zone.biome, str) and not zone.exact:
            change = temperature.clip(*warmth[zone.biome]).astype(np.float32) - temperature
            temperature[:] = np.rint(temperature + change * smoothstep(0, 0.55, share))
        if zone.material:
            drawn[inside & (drawn[..., BUILT] < ROAD), PAINT] = 1 + MATERIALS.index(zone.material)
        if zone.plants is not None:
            drawn[inside & (drawn[..., BUILT] < SITE), CLEARED] = round(255 * (1 - zone.plants))
    return layers
