"""The plain ground that mod/refill.lua puts in place of deleted mapblocks. It is their base until they are restored."""

import json
import re
from pathlib import Path

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.common.biomes import BIOME_CELLS
from worldbake_pipeline.export.luanti.layout import MAPCHUNK, WATER_LEVEL, Position, chunk_start
from worldbake_pipeline.export.luanti.mapblocks import SIDE
from worldbake_pipeline.export.luanti.surface import MAP_BLOCKS, SQUARE
from worldbake_pipeline.export.luanti.world_files import FOLDER
from worldbake_pipeline.export.update.palette import StatePalette

DELETED, SURFACE, SOIL = "worldbake-deleted.txt", f"{FOLDER}/surface.bin", 3
RECORD = np.dtype([("head", ">u4"), ("squares", SQUARE, (MAPCHUNK // BIOME_CELLS,) * 2)])


def split_records(data: bytes) -> dict[int, bytes]:
    """The records of surface.bin, by their heads."""
    starts = range(0, len(data) - RECORD.itemsize + 1, RECORD.itemsize)
    return {int.from_bytes(data[start : start + 4]): data[start : start + RECORD.itemsize] for start in starts}


class DeletedBlocks:
    def __init__(self, folder: Path) -> None:
        self.positions = set[Position]()
        if all((folder / name).is_file() for name in (DELETED, SURFACE, f"{FOLDER}/world.json")):
            lines = re.findall(rb"(?m)^(-?\d{1,4}) (-?\d{1,4}) (-?\d{1,4})\r?$", (folder / DELETED).read_bytes())
            self.positions = {(int(x), int(y), int(z)) for x, y, z in lines}
            self._world = json.loads((folder / FOLDER / "world.json").read_bytes())
            self._records = split_records((folder / SURFACE).read_bytes())

    def refill(self, position: Position, palette: StatePalette, block: Array) -> None:
        """In place, give a mapblock's ids, [y, z, x] with z running south, what the mod did."""
        world, (x, y, z) = self._world, (SIDE * value + np.arange(SIDE) for value in position)
        west, south, y, z = chunk_start(int(x[0])), chunk_start(int(z[0])), y[:, None, None], z[::-1, None]
        if not (record := self._records.get((west // SIDE + MAP_BLOCKS) << 16 | south // SIDE + MAP_BLOCKS)):
            return
        squares = np.frombuffer(record, RECORD)["squares"][0, (z - south) // BIOME_CELLS, (x - west) // BIOME_CELLS]
        ground, water = (squares[name].astype(np.int64) + world["floor"] for name in ("ground", "water"))
        layers = (
            (y > np.maximum(ground, water), "air"),
            ((y > ground) & (water == WATER_LEVEL), "sea"),
            (y > ground, "water"),
            (y < ground - SOIL, "stone"),
            (ground <= np.maximum(water, WATER_LEVEL + 1), "sand"),
            (y == ground, "grass"),
            (y < ground, "dirt"),
        )
        plain = np.select(
            [where for where, _ in layers], [palette.id(world["nodes"].get(name, name)) for _, name in layers]
        )
        window = world["window"]
        land = (window["south"] <= z) & (z <= window["north"]) & (window["west"] <= x) & (x <= window["east"])
        np.copyto(block, plain, "unsafe", land & (squares["ground"] > 0) & (y > world["bedrock"]))
