"""A playable Luanti map: ours against the server's own generator. It needs Luanti's server and Minetest Game.

Ours is one command, timed from outside: `worldbake bake island --export luanti`. About three fifths of that map is sea,
so it also runs with `landscape.land=1`. The server makes as many whole mapchunks with v7 and Minetest Game on two
threads, 240 nodes high, saves them and shuts down. Ours is at least 256 high. Start-up is counted on both sides.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.processes import Run, free_port, option_parser, worldbake

MAPCHUNK, FIRST = 80, -32  # a mapchunk's side, and where one starts
MAPS = {"island": (), "island that is all land": ("--set=landscape.land=1",)}
CONFIG = """\
bind_address = 127.0.0.1
ipv6_server = false
server_announce = false
port = {port}
mg_name = v7
fixed_map_seed = 1
num_emerge_threads = 2
"""
MOD = """\
minetest.after(0, function()
    minetest.emerge_area(vector.new({low}, {bottom}, {low}), vector.new({high}, {top}, {high}), function(_, _, left)
        if left == 0 then minetest.request_shutdown() end
    end)
end)
"""


def server_run(server: str, folder: Path, size: int) -> Run:
    (mod := folder / "worldmods" / "fill").mkdir(parents=True)
    low, bottom = FIRST - size // MAPCHUNK // 2 * MAPCHUNK, FIRST - MAPCHUNK
    (mod / "init.lua").write_text(
        MOD.format(low=low, high=low + size - 1, bottom=bottom, top=bottom + 3 * MAPCHUNK - 1)
    )
    (mod / "mod.conf").write_text("name = fill\n")
    (folder / "world.mt").write_text("gameid = minetest\nbackend = sqlite3\n")
    (folder / "server.conf").write_text(CONFIG.format(port=free_port()))
    command = [server, "--world", folder, "--config", folder / "server.conf", "--logfile", ""]
    start, environment = time.perf_counter(), os.environ | {"HOME": str(folder)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=environment) as run:
        log = run.stdout.read()
        _, status, usage = os.wait4(run.pid, 0)
    if status or "ERROR" in log:
        sys.exit(log)
    return Run(time.perf_counter() - start, usage.ru_maxrss / 1e3, [])


def our_run(folder: Path, size: int, *more: str) -> Run:
    return worldbake("bake", "island", "--export=luanti", f"--set=size={size}", "--workers=2", "--out", folder, *more)


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--size", type=int, default=2080, help=f"a multiple of {MAPCHUNK}")
    parser.add_argument("--turns", type=int, default=3)
    options, path = parser.parse_args(), os.environ["PATH"] + os.pathsep + "/usr/games"
    if not (server := shutil.which("luantiserver", path=path) or shutil.which("minetestserver", path=path)):
        sys.exit("This needs luantiserver or minetestserver.")
    ours, peers = {name: list[Run]() for name in MAPS}, list[Run]()
    with tempfile.TemporaryDirectory() as scratch:
        for name, settings in MAPS.items():  # this compiles the kernels that are not cached
            our_run(Path(scratch, name), 1100, *settings)
        for turn in range(options.turns):
            for name, settings in MAPS.items():
                ours[name].append(our_run(Path(scratch, f"{name} {turn}"), options.size, *settings))
            peers.append(server_run(server, Path(scratch, f"peer-{turn}"), options.size))
    peer = min(peers)
    print(f"Luanti's v7, {options.size}²: {peer.seconds:.1f} s, {peer.megabytes:.0f} MB")
    for name, runs in ours.items():
        best = min(runs)
        ratio = f"{peer.seconds / best.seconds:.1f} times as fast"
        print(f"worldbake, an {name}: {best.seconds:.1f} s, {best.megabytes:.0f} MB, {ratio}")
        print("  " + ", ".join(f"{stage} {seconds:.2f}" for stage, seconds in best.stages.items()))


if __name__ == "__main__":
    main()
