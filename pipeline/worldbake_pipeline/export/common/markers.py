"""The markers of structures that an export acts on."""

from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.layers import CHUNK
from worldbake_pipeline.store.reading.structures import Listed, markers_in, read_structures
from worldbake_pipeline.store.reading.world import World, regions_of

# Each kind, and how the names of the blocks that it belongs on begin. A schematic's own data may be on any of its own.
HOLDERS = {"loot": ("chest", "barrel"), "spawner": ("spawner",), "nbt": ("",)}


def block_markers(world: World, window: Window) -> list[Listed]:
    """Those in the baked part of a window that belong to a block, if it is still there. Each gains its `block`."""
    voxels, found = regions_of(world).voxels, {}
    for marker in markers_in(read_structures(world.path, world.manifest, window), window):
        x, y, z = marker["x"], marker["y"], marker["z"]
        if marker["kind"] in HOLDERS and 0 <= y < world.voxel_height and world.is_baked(x, z):
            block = world.palette[
                voxels.chunk("blocks", x // CHUNK, y // CHUNK, z // CHUNK)[y % CHUNK, z % CHUNK, x % CHUNK]
            ]
            if block != "air" and block.startswith(HOLDERS[marker["kind"]]):
                found[x, y, z] = marker | {"block": block}
    return list(found.values())
