"""The files of one patch of ground, which the scene loads on demand. A built game may not read EXR, so maps are PNG."""

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.common.context import Export, SidecarFields
from worldbake_pipeline.export.common.engines.heightmaps import STILL_WATER
from worldbake_pipeline.export.common.engines.plants import plant_tiles, plants_in
from worldbake_pipeline.export.common.meshes.patches import QUADS
from worldbake_pipeline.export.common.surface import material_weights
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.pictures.ground import GROUND_LAYERS, read_maps, world_colours
from worldbake_pipeline.pictures.png import png
from worldbake_pipeline.recipe.features.drawn import MATERIALS
from worldbake_pipeline.store.reading.life import world_life
from worldbake_pipeline.store.reading.world import World, regions_of
from worldbake_pipeline.terrain.sketch.drawn_layer import BUILT, CLEARED, ROAD

FILES = {
    "file": "ground/ground_{column}_{row}.png",
    "tints": "ground/tints_{column}_{row}.png",
    "flow": "ground/flow_{column}_{row}.png",
    "plants": "ground/plants_{column}_{row}.bin",
}
TINT_STEP = 4  # cells between the samples of the materials' colours
DUST = (0.3, 0.03, -0.2)  # how much more red, green and blue a desert's rock has
PLOT, MOST_PLOTS = 64.0, 32  # metres along a square whose plants get their models together, and those along a patch
WHITE_WATER = 0.5  # the slope of water that is all foam
CHURN = 3  # cells for which foam lasts


def plots_across(world: World) -> int:
    return min(max(round(QUADS * world.cell_size / PLOT), 1), MOST_PLOTS)


def _ground(world: World, cells: Window, maps: dict[str, Array], is_dry: Array) -> Array:
    """Four RGBA pictures, one under another: the bytes of float32 heights; normals, with the height of the grass; and
    the seven materials' weights, with the wetness."""
    drawn, weights = regions_of(world).read_map("drawn", cells), material_weights(maps["splat"], maps["splat2"])
    lush = world.read("vegetation", *cells)[..., 0] if "vegetation" in world.layers else 0
    grass = np.where(drawn[..., CLEARED] == 255, 60, 110 + 0.55 * lush) * (is_dry & (drawn[..., BUILT] < ROAD))
    parts = [
        world.read("height", *cells).astype("<f4")[..., None].view(np.uint8),
        np.dstack([world.read("normal", *cells), grass.astype(np.uint8)]),
        np.dstack(list(weights[:4])),
        np.dstack([*weights[4:], np.where(is_dry, maps["splat2"][..., 3], 255)]),
    ]
    return np.vstack(parts)


def _tints(world: World, biomes: Array) -> Array:
    """Each material's colour, one under another, over a whole patch."""
    whole = np.pad(biomes, [(0, QUADS + 1 - side) for side in biomes.shape], "edge")[::TINT_STEP, ::TINT_STEP]
    colours, known = world_colours(world).materials.copy(), world_life(world.manifest).biomes
    for number, biome in enumerate(known[name] for name in world.biomes):
        colours[number, MATERIALS.index("rock")] *= 1 + np.multiply(DUST, biome.sand * (biome.site == "land"))
    return np.vstack(np.moveaxis(colours[whole], 2, 0)).clip(0, 255).astype(np.uint8)


def _flow(export: Export, cells: Window) -> Array | None:
    """RGB: the current as in `flow`, and the foam that falls and rapids make. None if all of the water is still."""
    world, around = export.world, cells.grown(2 * CHURN).clipped(export.window)
    surface = world.read("water_surface", *around)
    current = np.full((*around.shape, 2), STILL_WATER, np.uint8)
    current = world.read("current", *around) if "current" in world.layers else current
    lowest = scipy.ndimage.minimum_filter(np.nan_to_num(surface, nan=np.inf), 3)
    highest = scipy.ndimage.maximum_filter(np.nan_to_num(surface, nan=-np.inf), 3)
    drop = np.maximum(surface - lowest, (highest - surface) / 3)  # only a tall fall is white to its foot
    white = (np.nan_to_num(drop) / (WHITE_WATER * world.cell_size)).clip(0, 1)
    if not white.any() and (current == STILL_WATER).all():
        return None
    foam = np.maximum(white, 1.3 * scipy.ndimage.gaussian_filter(white, CHURN / 2)).clip(0, 1)
    # The banks take the nearest water's values, or the flow would fade toward them.
    nearest = scipy.ndimage.distance_transform_edt(np.isnan(surface), return_distances=False, return_indices=True)
    return np.asarray(np.dstack([current, (255 * foam).astype(np.uint8)])[*nearest][cells.within(around)])


def _plants(export: Export, cells: Window) -> bytes:
    """Int32 [species, plot] and a last one, where the plants of each start; then each plant's MultiMesh transform."""
    world, window, plots = export.world, export.window, plots_across(export.world)
    own = Window(cells.x, cells.z, cells.width - (cells.east < window.east), cells.depth - (cells.south < window.south))
    tiles = [plants_in(world, tile, window) for tile in plant_tiles(world, own)]
    x, y, z, kinds, scale, turn = (
        np.concatenate([tile[name] for tile in tiles]) for name in ("x", "y", "z", "species", "scale", "rotation")
    )
    corner = np.array([[cells.x - window.x], [cells.z - window.z]])
    column, row = ((np.array([x, z]) / world.cell_size - corner) * plots / QUADS).astype(int).clip(0, plots - 1)
    order = np.argsort(groups := (kinds.astype(int) * plots + row) * plots + column, kind="stable")
    starts = np.searchsorted(groups[order], np.arange(len(world.species) * plots**2 + 1))
    cos, sin, zero = scale * np.cos(turn), scale * np.sin(turn), 0 * scale
    transforms = np.column_stack([cos, zero, sin, x, zero, scale, zero, y, -sin, zero, cos, z])[order]
    return starts.astype("<i4").tobytes() + transforms.astype("<f4").tobytes() if len(x) else b""


def write_patch(export: Export, cells: Window) -> None:
    world, maps = export.world, read_maps(export.world, GROUND_LAYERS, cells, 1, baked_only=True)
    is_dry, flow = np.isnan(world.read("water_surface", *cells)), _flow(export, cells)
    contents = {
        "file": png(_ground(world, cells, maps, is_dry)),
        "tints": png(_tints(world, maps["biome"])),
        "flow": b"" if flow is None else png(flow),
        "plants": _plants(export, cells),
    }
    column, row = (cells.x - export.window.x) // QUADS, (cells.z - export.window.z) // QUADS
    for kind, content in contents.items():
        if content:
            export.path(FILES[kind].format(column=column, row=row)).write_bytes(content)


def patch_facts(export: Export) -> SidecarFields:
    columns, rows = (-(-(cells - 1) // QUADS) for cells in (export.window.width, export.window.depth))
    layout = {"quads": QUADS, "columns": columns, "rows": rows, "plots": plots_across(export.world)}
    return FILES | layout | {"species": export.world.species}
