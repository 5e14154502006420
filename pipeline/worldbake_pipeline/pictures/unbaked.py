"""Maps for pictures of a partly baked world: the backdrop stands in for unbaked land, under a veil."""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.focal import focal_any
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.reading.world import World, backdrop_of, regions_of

# From this step on, baked land is drawn from the backdrop too. One tile would otherwise open hundreds of regions.
FAR_STEP = 32
VEIL, VEIL_SHARE, OUTLINE = (150, 156, 166), 0.36, (255, 214, 64)


def baked_parts(world: World, window: Window, step: int) -> list[Window]:
    """The parts of a window that a picture draws from the regions' own files."""
    coverage = regions_of(world).coverage
    if not coverage.complete and step >= FAR_STEP:
        return []
    return [window] if coverage.covers(window) else coverage.parts(window)


def read_map(world: World, name: str, window: Window, step: int) -> Array:
    """As `World.read`, for baked and unbaked land. Where neither a region nor the backdrop has a layer, it is zeros."""
    coverage, backdrop, pixels = regions_of(world).coverage, backdrop_of(world), window.reduced(step)
    if not backdrop or (coverage.covers(cells := window.snapped(step).clipped(coverage.whole)) and step < FAR_STEP):
        return world.read(name, *window, step=step)
    if name in backdrop.layers:
        out, parts = backdrop.read(name, window, step), baked_parts(world, cells, step)
    else:
        layer, parts = world.manifest.find_layer(name), coverage.parts(cells)
        out = np.zeros((*pixels.shape, *layer.channel_shape), layer.dtype)
    for part in parts:
        if coverage.covers(part.snapped(step).clipped(coverage.whole)):  # a pixel may be wider than a region
            out[part.reduced(step).within(pixels)] = world.read(name, *part, step=step)
    return out


def veil_unbaked(world: World, picture: Array, window: Window, step: int) -> Array:
    """Grey the pixels that hold no baked cell, and outline the others from outside. `picture` is RGB."""
    coverage = regions_of(world).coverage
    if coverage.covers(window):
        return picture
    around = window.grown(step).snapped(step)
    baked, inside = np.zeros(around.reduced(step).shape, np.bool_), window.reduced(step).within(around.reduced(step))
    for part in coverage.parts(around):
        baked[part.reduced(step).within(around.reduced(step))] = True
    veiled = (picture * np.float32(1 - VEIL_SHARE) + VEIL_SHARE * np.array(VEIL, np.float32)).astype(picture.dtype)
    veiled[focal_any(baked, 1)[inside]] = OUTLINE
    veiled[baked[inside]] = picture[baked[inside]]
    return veiled
