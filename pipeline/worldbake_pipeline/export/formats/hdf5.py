"""Every layer and table of a world in one HDF5 file."""

import functools

from worldbake_pipeline.export.common.context import Export, SidecarFields
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.layers import TILE
from worldbake_pipeline.store.hdf5_export import pack_tile, write_hdf5


def write(export: Export) -> SidecarFields:
    tiles = list(Window(0, 0, export.window.width, export.window.depth).tiles(TILE))
    packed = export.each(functools.partial(pack_tile, export.world, export.window), tiles)
    write_hdf5(export.path("world.h5"), export.world, export.window, packed)
    return {"layers": export.world.layers}
