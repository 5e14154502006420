"""Opening a schematic of any format."""

import threading
from pathlib import Path

from cachetools import LRUCache, cached

from worldbake_pipeline.base.errors import InputError, Unreadable
from worldbake_pipeline.life.structures.schematics.common import MAX_BYTES, MAX_VOXELS, Schematic
from worldbake_pipeline.life.structures.schematics.luanti import read_mts
from worldbake_pipeline.life.structures.schematics.magicavoxel import read_vox
from worldbake_pipeline.life.structures.schematics.minecraft import read_nbt

# By a file's first bytes: gzip, and an NBT compound that is not compressed.
READERS = {b"MTSM": read_mts, b"VOX ": read_vox, b"\x1f\x8b": read_nbt, b"\x0a\x00": read_nbt}


def parse_schematic(data: bytes) -> Schematic:
    if len(data) > MAX_BYTES:
        raise Unreadable(f"it is over the limit of {MAX_BYTES >> 20} MiB")
    for start, read in READERS.items():
        if data.startswith(start):
            if not (schematic := read(data)).blueprint.cells.any():
                raise Unreadable("it holds no block")
            return schematic
    raise Unreadable(
        "it is not in Sponge's, Litematica's, Minecraft's, Luanti's or MagicaVoxel's format" if data else "it is empty"
    )


@cached(LRUCache(2 * MAX_VOXELS, lambda found: found.blueprint.cells.size), condition=threading.Condition())
def _read(path: Path, *_: int) -> Schematic:
    with path.open("rb") as file:
        return parse_schematic(file.read(MAX_BYTES + 1))


def read_schematic(path: Path) -> Schematic:
    """The result is shared while the file stays the same: do not change it."""
    try:
        status = path.stat()
        return _read(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    except Unreadable as error:
        raise InputError(f"{path}: cannot be read as a schematic: {error}.") from None
