"""The invariants of a tile's maps and voxels in plain, slow numpy: the oracle for `check`."""

import numpy as np
from scipy import ndimage

from worldbake_pipeline.check.violations import Violations
from worldbake_pipeline.edits.splat_update import WorldSplat
from worldbake_pipeline.fluids.catalogue import compile_rules
from worldbake_pipeline.fluids.rule import unpack_keys
from worldbake_pipeline.fluids.stored import StoredVolume, restless_cells, world_catalogue
from worldbake_pipeline.grids.normals import normal_map
from worldbake_pipeline.store.format.layers import ALTERED
from worldbake_pipeline.store.reading.life import block_table, world_life
from worldbake_pipeline.store.reading.world import regions_of
from worldbake_pipeline.terrain.hydrology.shores import highest_water_near
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY, LAKE, OTHER, SEA
from worldbake_pipeline.terrain.sketch.drawn_layer import BRIDGE, BUILT, PAINT
from worldbake_pipeline.voxels.blocks import BLOCK_IDS
from worldbake_pipeline.voxels.columns import column_tops
from worldbake_pipeline.voxels.scale import world_scale

MARGIN = 13


def map_violations(world, maps):
    height, surface, kind = maps["height"], maps["water_surface"], maps["water_kind"]
    normal, slopes = normal_map(height, world.cell_size)
    held, lake = np.where(kind == OTHER, np.float32(np.nan), surface), kind == LAKE
    highest = ndimage.maximum_filter(np.where(lake & ~np.isnan(surface), surface, -np.inf), 3)
    splat = WorldSplat(world.manifest)(maps, slopes)
    return {
        "height is not a finite number": ~np.isfinite(height),
        "water_kind is not one of 0 to 4": kind > OTHER,
        "water_kind and water_surface disagree on whether a cell is wet": (kind != DRY) != np.isfinite(surface),
        "water lies below its own bed": surface < height,
        "the sea is not at 0 m": (kind == SEA) & (surface != 0),
        "water stands above the dry ground beside it": (kind == DRY) & (highest_water_near(held) > height),
        "a lake has more than one level": lake & (highest > surface),
        "a lake's level is not in the table of lakes": lake & ~np.isin(surface, world.lakes["level"]),
        "normal does not follow height": (np.abs(normal.astype(int) - maps["normal"]) > 1).any(axis=2),
        "splat does not sum to 255": maps["splat"].sum(axis=2) != 255,
        "splat does not follow height": (np.abs(splat.astype(int) - maps["splat"]) > 1).any(axis=2)
        & (maps["drawn"][..., PAINT] == 0),
    }


def shifted(mask, axis, step):
    """Each voxel gets the value of the one `step` before it, or false."""
    out = np.roll(mask, step, axis)
    np.moveaxis(out, axis, 0)[0 if step > 0 else -1] = False
    return out


def voxel_violations(world, maps, blocks, meta, altered, ground, water):
    """How many times each voxel violates each invariant."""
    table, kind, y = block_table(world.manifest), maps["water_kind"], np.arange(len(blocks), dtype=np.int16)
    turfs = {"grass", *(world_life(world.manifest).biomes[name].turf for name in world.biomes)}
    y, known, source = y[:, None, None], blocks < len(world.palette), meta == 8
    solid, fluid, air = (row[blocks] & known for row in (table.terrain, table.kinds == "fluid", table.kinds == "air"))
    aquatic = np.isin(blocks, np.flatnonzero([block.aquatic for block in table.blocks.values()]))
    plant, leaky, buried = known & ~(solid | fluid | air | aquatic), (air | fluid) & ~source, y <= ground
    turf = np.isin(np.arange(BLOCK_IDS), [world.palette.index(name) for name in turfs])[blocks]
    labels, count = ndimage.label(plant)
    rooted = np.zeros(count + 1, bool)
    rooted[labels[plant & (shifted(solid, 0, 1) | shifted(solid, 0, -1))]] = True
    undisturbed = ~ndimage.maximum_filter(altered, 2 * MARGIN - 1)
    sealed = ndimage.minimum_filter(np.where((water >= 0) & ~altered, ground - 3, world.voxel_height), 5)
    hollow = np.minimum(ground - 1 + maps["cave_mouth"], sealed)
    as_baked = ~altered & ~(solid & (maps["drawn"][..., BUILT] == BRIDGE) & (y > water + 1))
    holes = as_baked & ~solid & buried & ((y > hollow) | (y == 0))
    shore = ndimage.maximum_filter(np.where(altered, 0, water), 5).clip(0)
    holes &= ~((water < 0) & (y > 0) & (y < ground) & ((y > shore) | (source & ndimage.maximum_filter(kind == SEA, 5))))
    near_water = (hollow > 0) & (sealed < y) & (y < ground)
    open_sides = sum(shifted(leaky & (meta == 0), axis, step).view(np.uint8) for axis in (1, 2) for step in (1, -1))
    return {
        "a block is not in the palette": ~known,
        "blocks and water_meta disagree on where water is": (fluid != (meta > 0)) | (meta > 8),
        "the voxel ground does not follow height": (as_baked & solid & ~buried) | (holes & ~near_water),
        "the sources do not follow water_surface": as_baked & ~buried & (source != (y <= water)) & ~aquatic,
        "water lies in a dry column": fluid & ~buried & (kind == DRY),
        "a column of water_kind 4 holds no fluid": (kind == OTHER) & ~fluid.any(axis=0),
        "a source floats": as_baked & source & shifted(leaky, 0, 1),
        "grass grows under water": as_baked & buried & turf & (kind != DRY) & (kind != OTHER),
        "a cave leaks: it is too near the water above it": holes & near_water,
        "a cave leaks: its pool is not sealed": (as_baked & undisturbed & buried & source) * open_sides,
        "a tree or a plant floats": plant & undisturbed & ~rooted[labels] & ((y != water + 1) | (water < 0)),
    }


def check_tile(world, tile):
    """Valid only for a world with plants and caves, no journal, and no edited maps."""
    found, around = Violations(), tile.grown(MARGIN).clipped(world.manifest.window)
    maps, inside = {name: world.read(name, *around) for name in world.layers}, tile.within(around)
    for violation, wrong in map_violations(world, maps).items():
        found.add_where(violation, wrong[inside], tile)
    held = np.where(maps["water_kind"] == OTHER, np.float32(np.nan), maps["water_surface"])
    ground, water = column_tops(world_scale(world.manifest), maps["height"], held)
    found.add_where("the ground does not fit the voxels", ((ground < 1) | (ground >= world.voxel_height))[inside], tile)

    voxels, rules = (maps["blocks"], maps["water_meta"]), compile_rules(world_catalogue(world.manifest))
    if len(moving := restless_cells(StoredVolume.of(world), rules, regions_of(world).voxels, tile)):
        found.add("water is not at rest", "x={}, y={}, z={}".format(*unpack_keys(moving[0])), len(moving))
    altered = regions_of(world).read_map(ALTERED, around) > 0
    table, foot = block_table(world.manifest), ground.astype(int) + 1
    forms = np.array(["", *(world_life(world.manifest).species[name].form for name in world.species)])[maps["plants"]]
    foot = np.select([np.isin(forms, ("floe", "iceberg")), forms == "floating"], [water, water + 1], foot)
    of_plants = np.flatnonzero(~table.terrain & (table.kinds != "air") & (table.kinds != "fluid"))
    lacking = ~np.isin(np.take_along_axis(voxels[0], foot.clip(0, world.voxel_height - 1)[None], 0)[0], of_plants)
    lacking &= (maps["plants"] > 0) & ~altered & (foot < world.voxel_height)
    found.add_where("plants lists a plant that the voxels lack", lacking[inside], tile)
    for violation, wrong in voxel_violations(world, maps, *voxels, altered, ground, water).items():
        if count := int((wrong := wrong[..., *inside]).sum()):
            *y, z, x = np.unravel_index(np.argmax(wrong > 0), wrong.shape)
            found.add(violation, f"x={tile.x + x}, y={y[0] if y else ground[inside][z, x]}, z={tile.z + z}", count)
    return found
