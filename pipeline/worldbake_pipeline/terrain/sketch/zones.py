"""Zones: dry ground with a given biome, material or share of plants."""

from collections.abc import Mapping

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.masks import read_mask
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.resample import smoothstep, upsample
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.features import MATERIALS, Zone
from worldbake_pipeline.terrain.sketch.drawn_layer import BUILT, CLEARED, PAINT, ROAD, SITE
from worldbake_pipeline.terrain.sketch.earthworks import FEATHER, RAGGED, Earthwork, Earthworks
from worldbake_pipeline.terrain.sketch.geometry import covered, filled

MASK_SIDE = 2048  # the most samples across a zone's mask


def _zone_share(earthwork: Earthwork, whole: Window, window: Window, stride: int, seed: int) -> Array:
    """0.5 at a zone's edge, and 1 well inside it."""
    assert isinstance(earthwork.feature, Zone)
    if (is_exact := earthwork.feature.exact) and (outline := earthwork.feature.outline):
        return filled([np.array([*ring, ring[0]]) for ring in (outline, *earthwork.feature.holes)], window, stride)
    ragged = 0 if is_exact else fractal(subkey(seed, "zones"), window, max(90 / stride, 2), 6, 0.72).clip(-1, 1)
    if mask := earthwork.feature.mask:
        step = max(1 << ((max(whole.shape) - 1) // MASK_SIDE).bit_length(), stride)
        share = upsample(read_mask(mask.file, whole.reduced(step).shape, mask.legend), step // stride, window).clip(
            0, 1
        )
        share = 1 - share if mask.invert else share
        return share + 0.9 * ragged * share * (1 - share)
    shape = earthwork.shape()
    # Limited by the zone's size, so that a small one keeps its shape.
    stray = min(RAGGED, 0.2 * shape.area / shape.length) if earthwork.feature.biome else 0
    apart, edge = np.full(window.shape, RAGGED + FEATHER), earthwork.edge(window, stride, RAGGED + FEATHER)
    apart[edge.cells] = edge.apart
    apart = np.where(covered(shape, window, stride), -apart, apart) + stray * ragged
    return (0.5 - apart / (2 * FEATHER)).clip(0, 1)


def paint_zones(
    maps: Mapping[str, Array],
    earthworks: Earthworks,
    window: Window,
    stride: int,
    seed: int,
    warmth: Mapping[str, Array],
) -> dict[str, Array]:
    """The layers `temperature`, `biome` and `drawn`, with the zones on their dry cells. Later ones lie over earlier.

    `warmth` has, for every biome in order, the lowest and the highest `temperature` that a zone of it may have.
    """
    near = list(earthworks.near(window, Zone, stride))
    layers = {name: maps[name].copy() if near else maps[name] for name in ("temperature", "biome", "drawn")}
    for earthwork, part in near:
        zone, cells = earthwork.feature, part.within(window)
        assert isinstance(zone, Zone)
        temperature, biome, drawn = (values[cells] for values in layers.values())
        share = _zone_share(earthwork, earthworks.whole, part, stride, seed)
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
