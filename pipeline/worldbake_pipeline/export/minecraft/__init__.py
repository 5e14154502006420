"""A Minecraft Java world. Its axes are ours, and y is shifted to bring the sea to Minecraft's own level.

A box is uint8 [y, z, x] of block states, as `states.States` numbers them. A section is 16³ blocks.
"""

from worldbake_pipeline.export.common.context import Export, SidecarFields
from worldbake_pipeline.export.minecraft import anvil
from worldbake_pipeline.export.minecraft.entities import entity_records, write_stocked
from worldbake_pipeline.export.minecraft.played_map import chunk_position
from worldbake_pipeline.export.minecraft.strongholds import write_data_pack
from worldbake_pipeline.export.minecraft.terrain import MinecraftTerrain
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.reading.spawn import find_spawn


def write(export: Export) -> SidecarFields:
    terrain = MinecraftTerrain(export.world, export.window, export.settings)

    def write_region(region: Window) -> list[int]:
        """Returns the keys of the chunks that have creatures."""
        name = f"r.{region.x // anvil.REGION}.{region.z // anvil.REGION}.mca"
        anvil.write_region(export.path(f"region/{name}"), terrain.chunks(region))
        if records := entity_records(terrain.creatures(region), terrain.y_offset, terrain.seed):
            compressed = ((chunk_position(key), record[1:]) for key, record in records.items())
            anvil.write_region(export.path(f"entities/{name}"), compressed)
        return list(records)

    regions = {tile.snapped(anvil.REGION) for part in terrain.parts(export.window) for tile in part.tiles(anvil.REGION)}
    write_stocked(export, [key for keys in export.each(write_region, sorted(regions), ahead=4) for key in keys])
    write_data_pack(export, terrain.portal_rooms, terrain.seed, not terrain.surroundings.endless)
    x, y, z = find_spawn(export.world, export.window)
    export.path("level.dat").write_bytes(terrain.level_file((x, y + terrain.y_offset, z)))
    return {
        "version": anvil.VERSION_NAME,
        "axes": "voxel (x, y, z) is the block (x, origin.y + y, z)",
        "origin": {"x": 0, "y": terrain.y_offset, "z": 0},
        "spawn": {"x": x, "y": y + terrain.y_offset, "z": z},
        "surroundings": terrain.surroundings._asdict(),
    }
