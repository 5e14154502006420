"""A running Luanti server, with what the tests of live worlds need of it."""

import json
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tests.export.luanti_game import Game, vector
from worldbake_pipeline.store.format.manifest_files import read_manifest

GROUND = re.compile("stone|dirt|sand|gravel|snowblock|clay|permafrost")
SETTINGS = {"liquid_update": 0.05, "liquid_loop_max": 10**7, "server_unload_unused_data_timeout": 3600}
SETTINGS |= {"abm_interval": 3600}  # or grass would spread near a player


class Nodes(NamedTuple):
    """A box of the map. The arrays are [x, y, z] from `low`."""

    low: tuple
    names: list
    numbers: np.ndarray
    light: np.ndarray
    param2: np.ndarray

    def named(self, *names):
        return np.isin(np.array(self.names), names)[self.numbers]

    def within(self, low, high):
        """The index of a box, both corners included."""
        return tuple(map(slice, np.subtract(low, self.low), np.subtract(high, self.low) + 1))

    def ground(self, x, z):
        """The y of a column's highest node of rock or soil."""
        names = (self.names[number] for number in self.numbers[x - self.low[0], :, z - self.low[2]])
        return self.low[1] + max(y for y, name in enumerate(names) if GROUND.search(name))

    def name_at(self, x, y, z):
        return self.names[self.numbers[x - self.low[0], y - self.low[1], z - self.low[2]]]

    def differs(self, other):
        """Where the node or its param2 is not the other's."""
        theirs = np.array([other.names.index(name) if name in other.names else -1 for name in self.names], np.int16)
        return (theirs[self.numbers] != other.numbers) | (self.param2 != other.param2)


class LiveGame(Game):
    """It takes the world's own luanti.conf, if there is one. With no player, it fetches little besides what it must."""

    def __init__(self, world, mods=None, **settings):
        text = conf.read_text() if (conf := world / "luanti.conf").exists() else ""
        own = dict(re.findall(r"(?m)^([\w.]+) = (.*)", text)) | SETTINGS | {"max_block_generate_distance": 1}
        mods = {"checks": Path(__file__).with_name("checks.lua").read_text()} | (mods or {})
        super().__init__(world, world.with_name(f"{world.name}-scratch"), mods, own | settings)
        self._will_crash = False

    @property
    def log(self):
        """Without the engine's own line for each request that fails."""
        return re.sub(r"(?m)^.*ERROR\[CurlFetch\].*\n", "", super().log)

    def crash_at_exit(self):
        self._will_crash = True

    def __exit__(self, failure, *details):
        super().__exit__(failure or self._will_crash, *details)

    def catch_up(self, world):
        """Wait until the mod has nothing left to do for the current revision of a world's folder."""
        self.until(f"checks.has_caught_up({read_manifest(world).revision})")

    def status(self):
        return self.lua("return worldbake.live_status()")

    def moved_liquids(self, low, high):
        self.lua(f"checks.wake_liquids({vector(low)}, {vector(high)})")
        return (moved := self.until("checks.moved_liquids()"))["count"] and moved

    def build(self, boxes):
        self.lua(f"checks.build(minetest.parse_json([=[{json.dumps(boxes)} ]=]))")

    def read(self, low, high):
        """A box of whole mapblocks."""
        names = self.lua(f"return checks.dump({vector(low)}, {vector(high)})")
        width, height, depth = np.subtract(high, low) + 1
        slabs = np.fromfile(self.world / "dump.bin", np.uint8).reshape(depth // 16, 3, 16, height, width)
        return Nodes(low, names, *(slabs[:, plane].reshape(depth, height, width).T for plane in range(3)))
