"""What the mod knows of the land: a biome, the ground and the water for each 4 × 4 columns. See mod/surface.lua."""

import struct

import numpy as np

from worldbake_pipeline.export.common.biomes import BIOME_CELLS
from worldbake_pipeline.export.luanti.mapblocks import SIDE
from worldbake_pipeline.export.luanti.terrain import LuantiTerrain
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.voxels.scale import world_scale

# The ground and the water are the world's y. The ground is 0 where there is no land.
SQUARE = np.dtype([("biome", "u1"), ("ground", ">u2"), ("water", ">u2")])
MAP_BLOCKS = 2048  # added to a mapblock's coordinate, it is never negative


def surface_records(terrain: LuantiTerrain, area: Window) -> bytes:
    """For each column of mapchunks in an area: its first mapblock's x and z, and its squares from the south-west."""
    world, layout = terrain.world, terrain.layout
    area = layout.snapped(area)
    grid, scale = area.reduced(BIOME_CELLS), world_scale(world.manifest)
    squares = np.zeros(grid.shape, SQUARE)
    for part in layout.parts(area):
        land = squares[part.reduced(BIOME_CELLS).within(grid)]
        land["biome"] = terrain.biomes.read(part)
        for field, layer in (("ground", "height"), ("water", "water_surface")):
            land[field] = scale.top_blocks(world.read(layer, *part, step=BIOME_CELLS)).clip(1)
    records = []
    for column in filter(layout.is_written, layout.chunk_columns(area)):
        x, _, z = layout.place(column.x, 0, column.south - 1)
        records.append(struct.pack(">HH", x // SIDE + MAP_BLOCKS, z // SIDE + MAP_BLOCKS))
        records.append(squares[column.reduced(BIOME_CELLS).within(grid)][::-1].tobytes())
    return b"".join(records)
