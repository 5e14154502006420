"""Worlds whose voxels a test has made up."""

from collections import Counter

import numpy as np

from worldbake_pipeline.export.common.mappings import HostNames
from worldbake_pipeline.export.common.variants import block_variants
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.region_files import rewrite_region
from worldbake_pipeline.store.reading.world import World

EXTRA_BLOCKS = ("molten", "marble", "glass")


def palette_of(world):
    return tuple(dict.fromkeys((*world.palette, *EXTRA_BLOCKS)))


def with_voxels(world, window, blocks, meta, palette=None):
    """The world with other voxels over a window of whole chunks. It adds files to the world's folder."""
    manifest, layers = world.manifest, np.zeros((3, world.voxel_height, *window.shape), np.uint8)
    layers[0, : len(blocks)], layers[1, : len(meta)] = blocks, meta
    regions = []
    for region in manifest.regions:
        part = window.clipped(Window(region.x, region.z, manifest.region_size, manifest.region_size))
        chunks = [
            (
                [(y // 32, tile.z // 32, tile.x // 32)],
                layers[(slice(None), slice(y, y + 32), *tile.within(window))].copy(),
            )
            for tile in (part.tiles(32) if min(part.shape) else ())
            for y in range(0, world.voxel_height, 32)
        ]
        regions.append(rewrite_region(world.path, region, chunks) if chunks else region)
    update = {"regions": tuple(regions), "palette": palette or palette_of(world)}
    return World(world.path, manifest.model_copy(update=update))


def resized(world, **facts):
    """The world with altered manifest fields, to test limits that are checked before any read."""
    if "size" in facts:  # in one region, so that it counts as all baked
        facts |= {"region_size": 1 << 17, "regions": world.manifest.regions[:1]}
    return World(world.path, world.manifest.model_copy(update=facts))


def host_names(world, mapping):
    """Text [block, state]: the name that a mapping gives each, as if it joined no neighbour."""
    variants, table = block_variants(world.manifest), np.full((256, 256), "", object)
    names, count = HostNames(variants, mapping["blocks"], mapping.get("words")), Counter()
    for variant in variants.listed:
        if variant.properties.get("sides", "none") == "none" and (found := names.find(variant)):
            table[variant.block, count[variant.block]] = found[0]
            count[variant.block] += 1
    return table
