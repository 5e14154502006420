"""Running Debian's Luanti server on a copy of an export, on loopback and unannounced."""

import json
import os
import shutil
import socket
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np

from tests.support import in_hosts, require

CONFIG = """\
bind_address = 127.0.0.1
ipv6_server = false
server_announce = false
serverlist_url =
port = {port}
liquid_update = 0.01
dedicated_server_step = 0.02
liquid_loop_max = 10000000
server_unload_unused_data_timeout = 3600
"""


def program(*names):
    path = os.environ["PATH"] + os.pathsep + "/usr/games"
    found = next(filter(None, (shutil.which(name, path=path) for name in names)), None)
    require(found, f"needs {names[0]}")
    return found


def free_port():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def server_command(loopback=False):
    """Debian's server, or the current one if WORLDBAKE_TEST_LUANTI says so. With `loopback`, others can reach it."""
    if os.environ.get("WORLDBAKE_TEST_LUANTI") == "current":
        return in_hosts(*["--loopback"] * loopback, "luantiserver")
    return [program("minetestserver", "luantiserver")]


def _extent(folder):
    """The lowest and highest (x, y, z) of the stored mapblocks."""
    with closing(sqlite3.connect(folder / "map.sqlite")) as database:
        keys = np.array([key for (key,) in database.execute("SELECT pos FROM blocks")]) + 0x800800800
    blocks = np.stack([(keys >> shift & 4095) - 2048 for shift in (0, 12, 24)])
    return blocks.min(axis=1) * 16, blocks.max(axis=1) * 16 + 15


class ServerRun:
    """What the server held. Arrays are [y, z, x] with z running south, over the exported window."""

    def __init__(self, export, scratch, steps=40, top=None, generate=None, **task):
        """It records up to the y `top`. `generate` is how many nodes around that box the generator is to fill."""
        self.folder = shutil.copytree(export, scratch / "world")
        self.sidecar = json.loads((export / "worldbake-export.json").read_text())
        self._low, self._high = _extent(export)
        self._high[1] = top or self._high[1]
        mod = self.folder / "worldmods" / "probe"
        mod.mkdir()
        shutil.copy(Path(__file__).with_name("luanti") / "probe.lua", mod / "init.lua")
        (mod / "mod.conf").write_text("name = probe\n")
        low, high = (dict(zip("xyz", corner.tolist(), strict=True)) for corner in (self._low, self._high))
        if generate:
            corners = self._low - generate, self._high + generate
            task["generate"] = [dict(zip("xyz", corner.tolist(), strict=True)) for corner in corners]
        (self.folder / "probe.json").write_text(json.dumps({"low": low, "high": high, "steps": steps, **task}))
        (scratch / "server.conf").write_text(CONFIG.format(port=free_port()))
        command = [*server_command(), "--world", self.folder, "--config", scratch / "server.conf", "--logfile", ""]
        environment = os.environ | {"HOME": str(scratch)}
        result = subprocess.run(command, capture_output=True, text=True, timeout=300, env=environment)
        log = result.stdout + result.stderr
        assert result.returncode == 0 and "ERROR" not in log, log
        report = json.loads((self.folder / "report.json").read_text())
        self.ids, self.transformed, self.spawn = report["names"], report["transformed"], report["spawn"]
        self.generated, self.walkable = report["generated"], report["walkable"]
        self.biomes, self.known_biomes = report["biomes"], report["known_biomes"]

    def same(self, first, second):
        """Whether two records are equal everywhere, the wall and beyond included."""
        return (self.folder / f"{first}.txt").read_bytes() == (self.folder / f"{second}.txt").read_bytes()

    def read(self, name, margin=0):
        runs = np.fromstring((self.folder / f"{name}.txt").read_text(), np.int64, sep=" ").reshape(-1, 2)
        values = np.repeat(runs[:, 0].astype(np.uint16), runs[:, 1]).reshape((self._high - self._low + 1)[::-1])
        origin, window = self.sidecar["origin"], self.sidecar["window"]
        x, z = origin["x"] + window["x"] - self._low[0], self._high[2] - origin["z"] + window["z"]
        rows, columns = slice(z - margin, z + window["depth"] + margin), slice(x - margin, x + window["width"] + margin)
        return values[::-1].transpose(1, 0, 2)[origin["y"] - self._low[1] :, rows, columns]

    def voxel(self, position):
        """The world's x, y and z of one of the server's positions."""
        origin = self.sidecar["origin"]
        return int(position["x"] - origin["x"]), int(position["y"] - origin["y"]), int(origin["z"] - position["z"])

    def matching(self, nodes, *names):
        return np.isin(nodes, [self.ids[name] for name in names])
