"""A running Luanti server that Python drives, and the real client to join it and take pictures. All is on loopback.

with Game(world, scratch) as game:
    game.join(screen=(1280, 720))
    game.picture("view.png", (0, 20, 0), yaw=90)
    assert game.lua("return minetest.get_node(vector.new(0, -200, 0)).name") != "air"
"""

import json
import os
import shutil
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from tests.export.luanti_server import free_port, program, server_command

PLAYER = "tester"
PAST_THE_END = 30990, 0, 0
SERVER = {
    "bind_address": "127.0.0.1",
    "ipv6_server": "false",
    "server_announce": "false",
    "serverlist_url": "",
    "prometheus_listener_address": "127.0.0.1:0",  # Debian's current server would take a fixed port
    "dedicated_server_step": 0.02,
    "enable_damage": "false",
    "disable_anticheat": "true",
    "time_speed": 0,
    "world_start_time": 10000,
    "max_block_send_distance": 16,
    "max_block_generate_distance": 12,
}
CLIENT = {
    "update_information_url": "",
    "contentdb_url": "",
    "serverlist_url": "",
    "enable_remote_media_server": "false",
    "enable_sound": "false",
    "enable_shaders": "false",
    "enable_clouds": "false",
    "fps_max": 3,
    "fps_max_unfocused": 3,
    "viewing_range": 190,
    "fog_start": 0.8,
}
NO_SCREEN = {"video_driver": "null", "viewing_range": 20, "fps_max": 20, "fps_max_unfocused": 20}


def vector(position):
    return "vector.new({}, {}, {})".format(*position)


class Game:
    """It plays in `world` itself, and adds to it the mod `remote` and any `mods`, given as Lua by their names."""

    def __init__(self, world, scratch, mods=None, settings=None):
        self.world, self.scratch, self.port = Path(world), Path(scratch), free_port()
        self._stack, self._processes, self._display = ExitStack(), [], None
        self._has_emerged, self._chat_shown = False, True
        self.scratch.mkdir(parents=True, exist_ok=True)
        remote = (Path(__file__).with_name("luanti") / "remote.lua").read_text()
        for name, code in ({"remote": remote} | (mods or {})).items():
            (mod := self.world / "worldmods" / name).mkdir(parents=True, exist_ok=True)
            (mod / "init.lua").write_text(code)
            (mod / "mod.conf").write_text(f"name = {name}\noptional_depends = default, mcl_core\n")
        self._settings = SERVER | {"port": self.port} | (settings or {})

    def _start(self, name, command, settings, **environment):
        (config := self.scratch / f"{name}.conf").write_text("".join(f"{k} = {v}\n" for k, v in settings.items()))
        with (self.scratch / f"{name}.log").open("w") as log:
            command = [*command, "--config", config, "--logfile", ""]
            environment = os.environ | {"HOME": str(self.scratch)} | environment
            self._processes.append(subprocess.Popen(command, stdout=log, stderr=log, env=environment))
        self._stack.enter_context(self._processes[-1])
        self._stack.callback(self._processes[-1].kill)

    def __enter__(self):
        self._start("server", [*server_command(loopback=True), "--world", self.world], self._settings)
        return self

    def __exit__(self, failure, *_):
        with self._stack:
            if not failure:
                self._ask("minetest.request_shutdown()")
                assert self._processes[0].wait(120) == 0 and "ERROR" not in self.log, self.log
        shutil.rmtree(self.world / "worldmods" / "remote")

    @property
    def log(self):
        return (self.scratch / "server.log").read_text()

    def _wait(self, condition, what, seconds=300):
        deadline = time.monotonic() + seconds
        while not (found := condition()):
            assert all(process.poll() is None for process in self._processes), self.log
            assert time.monotonic() < deadline, f"waited in vain for: {what}\n{self.log}"
            time.sleep(0.01)
        return found

    def _ask(self, code):
        (self.world / "remote-answer.json").unlink(missing_ok=True)
        (draft := self.world / "remote-draft.lua").write_text(
            f'local player = minetest.get_player_by_name("{PLAYER}") {code}'
        )
        draft.replace(self.world / "remote-ask.lua")

    def lua(self, code):
        """Run code in a step of the server, and return its result. `player` is the client's, once it has joined."""
        self._ask(code)
        self._wait((answer := self.world / "remote-answer.json").exists, code)
        return (json.loads(answer.read_text()) or {}).get("result")

    def until(self, expression, seconds=300):
        """Wait for a Lua expression to be true, and return its value."""
        return self._wait(lambda: self.lua(f"return {expression}"), expression, seconds)

    def emerge(self, low, high):
        """Load or generate a box, given by two (x, y, z)."""
        # 5.6 can crash if it generates while its threads start. A place past the map's end starts them harmlessly.
        for first, last in [(PAST_THE_END, PAST_THE_END)] * (not self._has_emerged) + [(low, high)]:
            self.lua(f"remote.emerge({vector(first)}, {vector(last)})")
            self.until("remote.emerging == 0")
        self._has_emerged = True

    def nodes(self, low, high):
        """The ids in a box, [y, z, x] with z running north, and the id of each name that is in or near it."""
        found = self.lua(f"return remote.dump({vector(low)}, {vector(high)})")
        first, last = (np.array([corner[axis] for axis in "zyx"], int) for corner in found["corners"])
        ids = np.fromfile(self.world / "remote-nodes.bin", "<u2").reshape(last - first + 1)
        (z, y, x), (z1, y1, x1) = np.array(low)[::-1] - first, np.array(high)[::-1] - first + 1
        return ids[z:z1, y:y1, x:x1].transpose(1, 0, 2), {name: int(id) for name, id in found["names"].items()}

    def join(self, screen=None, **settings):
        """Start the client. With a `screen` of (width, height) it draws, under Xvfb; without one it is far cheaper."""
        self.lua("")
        environment = {"LIBGL_ALWAYS_SOFTWARE": "1"}
        if screen:
            command = [
                program("Xvfb"),
                "-displayfd",
                "1",
                "-nolisten",
                "tcp",
                "-screen",
                "0",
                "{}x{}x24".format(*screen),
            ]
            xvfb = self._stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
            self._stack.callback(xvfb.terminate)
            environment["DISPLAY"] = self._display = f":{xvfb.stdout.readline().strip()}"
        looks = {"screen_w": screen[0], "screen_h": screen[1]} if screen else NO_SCREEN
        address = ["--address", "127.0.0.1", "--port", str(self.port), "--name", PLAYER, "--go"]
        self._start("client", [program("minetest", "luanti"), *address], CLIENT | looks | settings, **environment)
        self.until("player ~= nil")

    def on_screen(self, *command):
        """Run a program, such as xdotool, on the client's display."""
        return subprocess.run(command, env=os.environ | {"DISPLAY": self._display}, check=True, capture_output=True)

    def picture(self, path, position=None, yaw=0, pitch=0, seconds=12):
        """Hold the player at a position, and save the screen once the client has had `seconds` to draw the land.

        `yaw` is in degrees from north towards west, and `pitch` downward. ImageMagick picks the format by the suffix.
        """
        self.lua(f"""
            player:set_physics_override({{gravity = 0}})
            player:add_velocity(vector.multiply(player:get_velocity(), -1))
            player:hud_set_flags({{hotbar = false, healthbar = false, crosshair = false, wielditem = false}})
            player:set_pos({vector(position) if position else "player:get_pos()"})
            player:set_look_horizontal(math.rad({yaw}))
            player:set_look_vertical(math.rad({pitch}))""")
        time.sleep(seconds / 2)
        if self._chat_shown:
            self.on_screen(program("xdotool"), "search", "--onlyvisible", "--name", "Minetest|Luanti", "windowfocus")
            self.on_screen("xdotool", "key", "F2")
            self._chat_shown = False
        time.sleep(seconds / 2)
        self.on_screen(program("import"), "-window", "root", path)
