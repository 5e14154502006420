"""The files of a Minecraft world that has been played: its regions, and where its players and entities are."""

import itertools
import logging
import math
import os
import shutil
import struct
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from worldbake_pipeline.base.errors import InputError, StoreError
from worldbake_pipeline.base.nbt import MISSING, Fields, Tag, read_root
from worldbake_pipeline.base.open_files import replace_file
from worldbake_pipeline.base.syncing import sync_folder
from worldbake_pipeline.export.minecraft.anvil import REGION, SECTOR, SIDE
from worldbake_pipeline.export.minecraft.records import inflate
from worldbake_pipeline.export.update.base import BLOCKS
from worldbake_pipeline.export.update.database import transaction
from worldbake_pipeline.export.update.folder import game_is_running
from worldbake_pipeline.export.update.host import Chunks, Rows, SavedMap, Unreadable
from worldbake_pipeline.export.update.journal import copy_ownership
from worldbake_pipeline.export.update.report import Position

if sys.platform != "win32":
    import fcntl

ACROSS = REGION // SIDE
SLOTS, MAX_SECTORS = ACROSS**2, 255
REGIONS = 1 << 17  # to a side; the game's world has fewer
OVERWORLD = "dimensions/minecraft/overworld"  # from 26.1
PLAYERS = ("playerdata/*.dat", "players/data/*.dat")
TO_LAYERS = ("Data", "data", "WorldGenSettings", "dimensions", "minecraft:overworld", "generator", "settings")
LOCK, STAGED = "session.lock", "regions"


def chunk_key(x: int, z: int) -> int:
    """By a chunk's xPos and zPos, which may be arrays. The keys of a region run together, in its header's order."""
    region = (z // ACROSS + REGIONS // 2) * REGIONS + x // ACROSS + REGIONS // 2
    return region * SLOTS + z % ACROSS * ACROSS + x % ACROSS


def chunk_position(key: int) -> tuple[int, int]:
    (region_z, region_x), (z, x) = divmod(key // SLOTS, REGIONS), divmod(key % SLOTS, ACROSS)
    return (region_x - REGIONS // 2) * ACROSS + x, (region_z - REGIONS // 2) * ACROSS + z


def file_name(key: int) -> str:
    return "r.{}.{}.mca".format(*(value // ACROSS for value in chunk_position(key)))


def read_records(folder: Path, keys: list[int]) -> Chunks:
    found: Chunks = {}
    for _, group in itertools.groupby(sorted(keys), lambda key: key // SLOTS):
        wanted = list(group)
        with suppress(FileNotFoundError), (folder / file_name(wanted[0])).open("rb") as file:
            if len(header := file.read(2 * SECTOR)) < 2 * SECTOR:  # the game leaves some files empty
                found |= dict.fromkeys(wanted if header else (), b"")
                continue
            locations = struct.unpack_from(f">{SLOTS}I", header)
            for key in wanted:
                if location := locations[key % SLOTS]:
                    file.seek((location >> 8) * SECTOR)
                    data = file.read((location & 255) * SECTOR)
                    is_whole = location >> 8 >= 2 and (end := 4 + int.from_bytes(data[:4])) <= len(data)
                    found[key] = data[4:end] if is_whole else b""
    return found


def with_records(region: bytes, rows: Rows) -> bytes:
    """A region file with some records replaced. No sector that another entry claims is reused, even a damaged one's."""
    data = bytearray(region.ljust(max(len(region) + -len(region) % SECTOR, 2 * SECTOR), b"\0"))
    header, rows = np.frombuffer(bytes(data[: 2 * SECTOR]), ">u4").reshape(2, SLOTS).copy(), list(rows)
    header[:, [key % SLOTS for key, _ in rows]] = 0
    used = bytearray(len(data) // SECTOR + MAX_SECTORS * (len(rows) + 1))
    for location in [2, *header[0].tolist()]:
        claimed = np.s_[location >> 8 : (location >> 8) + (location & 255)]
        used[claimed] = b"\1" * len(used[claimed])
    for key, record in rows:
        if record is not None:
            count = -(-(len(record) + 4) // SECTOR)
            if count > MAX_SECTORS or (first := used.find(bytes(count))) < 0:
                raise StoreError(f"{file_name(key)}: has no room for the chunk {chunk_position(key)}")
            used[first : first + count], header[:, key % SLOTS] = b"\1" * count, (first << 8 | count, int(time.time()))
            data += bytes(max(first * SECTOR - len(data), 0))
            data[first * SECTOR : (first + count) * SECTOR] = (len(record).to_bytes(4) + record).ljust(
                count * SECTOR, b"\0"
            )
    data[: 2 * SECTOR] = header.tobytes()
    return bytes(data)


def position_of(entity: Fields) -> Position:
    values = [tag.number() for tag in entity["Pos"].items()]
    if len(values) != 3 or not all(map(math.isfinite, values)):
        raise Unreadable("an entity has no position")
    x, y, z = map(math.floor, values)
    return x, y, z


def _read_dat(path: Path) -> bytes:
    return inflate(path.read_bytes(), is_gzip=True) or b""


class MinecraftMap(SavedMap):
    """The overworld."""

    noun = "chunk"

    @property
    def dimension(self) -> Path:
        return moved if ((moved := self.folder / OVERWORLD) / "region").is_dir() else self.folder

    def files(self) -> list[Path]:
        if not (self.dimension / "region").is_dir():
            raise InputError(f"{self.folder}: has neither the folder region nor {OVERWORLD}/region")
        regions = (path for kind in ("region", "entities") for path in self.dimension.glob(f"{kind}/r.*.mca"))
        return [*regions, *self.folder.glob(LOCK)]

    def read(self, keys: list[int]) -> Chunks:
        return read_records(self.dimension / "region", keys)

    def copy_to_base(self, path: Path) -> None:
        names = (region.name for region in self.dimension.glob("region/r.*.mca"))
        regions = ((ACROSS * int(part) for part in name.split(".")[1:3]) for name in names)
        with transaction(path, create=True) as database:
            database.execute("PRAGMA journal_mode = OFF")  # a failed export is deleted whole
            database.execute("PRAGMA synchronous = OFF")
            database.execute(BLOCKS)
            for first in sorted(itertools.starmap(chunk_key, regions)):
                database.executemany(
                    "INSERT INTO blocks VALUES (?, ?)", self.read([*range(first, first + SLOTS)]).items()
                )

    @contextmanager
    def _game_locked_out(self) -> Iterator[None]:
        """Take the lock that the game does. On Windows, its open files cannot be replaced anyway."""
        if sys.platform == "win32" or not (self.folder / LOCK).exists():
            yield
            return
        with (self.folder / LOCK).open("rb") as file:
            try:
                fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except (BlockingIOError, PermissionError):
                raise game_is_running(self.folder, LOCK) from None
            yield

    def write(self, rows: Rows, pending: Path, mark: int) -> None:
        """Every region is staged before any is moved in. One that has left the stage is written."""
        regions, staging = self.dimension / "region", pending / "staging"
        staging.mkdir()
        with self._game_locked_out():
            for name, group in itertools.groupby(rows, lambda row: file_name(row[0])):
                with (staging / name).open("wb") as file:
                    file.write(with_records(old.read_bytes() if (old := regions / name).exists() else b"", group))
                    file.flush()
                    os.fsync(file.fileno())
                copy_ownership(old if old.exists() else regions, staging / name)
                if old.exists():
                    shutil.copymode(old, staging / name)
            sync_folder(staging)
            staged = staging.rename(pending / STAGED)
            sync_folder(pending)
            for path in sorted(staged.iterdir()):
                replace_file(path, regions / path.name)
            sync_folder(regions)

    def written(self, pending: Path, mark: int) -> Callable[[int], bool]:
        left = {path.name for path in (pending / STAGED).iterdir()} if (pending / STAGED).exists() else None
        return lambda key: left is not None and file_name(key) not in left

    def _generator_setting(self, name: str) -> Tag:
        """The first tag of this name on the way to the settings of the overworld's generator."""
        for path in (*self.folder.glob("**/minecraft/world_gen_settings.dat"), *self.folder.glob("level.dat")):
            with suppress(Unreadable):
                found = [read_root(_read_dat(path))]
                for fields in found:
                    if name in fields:
                        return fields[name]
                    found += [fields[step].fields() for step in TO_LAYERS if step in fields]
        return MISSING

    def flat_layers(self) -> list[int]:
        """The thickness of each layer of the overworld's flat generator. There are none if it has another."""
        with suppress(Unreadable):
            return [int(layer.fields()["height"].number()) for layer in self._generator_setting("layers").items()]
        return []

    def seed(self) -> int | None:
        with suppress(Unreadable):
            return int(self._generator_setting("seed").number())
        return None

    def was_endless(self) -> bool:
        return not self.flat_layers()

    def players(self) -> list[Position]:
        """The block at the feet of each player who is in the overworld."""
        found = []
        for path in (path for pattern in (*PLAYERS, "level.dat") for path in self.folder.glob(pattern)):
            try:
                player = read_root(_read_dat(path))
                if path.name == "level.dat":
                    alone = player["Data"].fields()["Player"]
                    player = alone.fields() if alone.kind else Fields()
                if player and b"the_" not in player["Dimension"].payload:
                    found.append(position_of(player))
            except Unreadable as error:
                logging.getLogger("worldbake").warning("warning: %s cannot be read: %s", path, error)
        return found
