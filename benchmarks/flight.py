"""Join a live `frontier` with Luanti's real client, and fly straight on at 20 nodes a second, into land not yet baked.

The service, the server and the client share this machine, and the client draws in software, at a lower priority. The
server has its default distances. The flight takes the heading with the most land, and nothing can stop it, so missing
ground would show. At each of the server's steps it measures the lead: how far ahead of the player the map holds real
ground, without a gap.
It needs the server, the client, Xvfb, xdotool and ImageMagick.
"""

import math
import os
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from benchmarks.live_world import live_world, world_options
from tests.export.luanti_game import Game, program
from worldbake import open_world
from worldbake_pipeline.store.reading.world import backdrop_of

STEP, SCREEN = 256, (1120, 630)
SERVER = {"dedicated_server_step": 0.09, "max_block_send_distance": 12, "max_block_generate_distance": 10}
# The client acknowledges mapblocks once a frame, and draws few frames. The default of 40 would hold the server back.
SERVER |= {"max_simultaneous_block_sends_per_client": 400}
CLIENT = dict.fromkeys(("free_move", "fast_move", "pitch_move", "noclip"), "true")


def best_yaw(folder: Path, length: float) -> float:
    """Radians from north towards west."""
    with open_world(folder) as world:
        land, (x, _, z) = backdrop_of(world).read("water_kind", world.manifest.window, STEP) == 0, world.spawn
    yaws, along = np.radians(np.arange(0, 360, 10))[:, None], np.arange(0, length, STEP / 2)
    rows, columns = ((z - np.cos(yaws) * along) // STEP).astype(int), ((x - np.sin(yaws) * along) // STEP).astype(int)
    inside = (rows > 0) & (rows < land.shape[0] - 1) & (columns > 0) & (columns < land.shape[1] - 1)
    return float(yaws[np.where(inside, land[rows * inside, columns * inside], -10).sum(axis=1).argmax(), 0])


def cpu_seconds() -> Counter[str]:
    """Of the processes that this one has started, by program. The service's are `python`."""
    used = Counter[str]()
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            used[Path(process.exe()).name] += sum(process.cpu_times()[:2])
    return used


def fly(game: Game, yaw: float, seconds: float, pictures: Path, every: float) -> dict:
    game.join(screen=SCREEN, **CLIENT)
    for process in psutil.Process().children():
        if Path(process.exe()).name in ("minetest", "luanti"):  # it draws with what the server and the service leave
            for thread in process.threads():
                os.setpriority(os.PRIO_PROCESS, thread.id, 5)
    game.lua(f"flight.prepare(player, {yaw})")
    game.on_screen(program("xdotool"), "search", "--onlyvisible", "--name", "Minetest|Luanti", "windowfocus")
    game.on_screen("xdotool", "keydown", "F2", "sleep", "1", "keyup", "F2")  # hides the chat
    game.until("flight.lead() >= 96")
    game.lua("flight.take_off()")
    game.on_screen("xdotool", "keydown", "w")
    start, used = time.monotonic(), cpu_seconds()
    for due in np.append(np.arange(every, seconds, every), seconds):
        time.sleep(max(start + due - time.monotonic(), 0))
        report = game.lua("return flight.report()") | {"seconds": time.monotonic() - start}
        report["cpu"] = cpu_seconds() - used
        game.on_screen(program("import"), "-window", "root", pictures / f"flight-{due:03.0f}.png")
    game.on_screen("xdotool", "keyup", "w")
    game.lua("player:set_look_vertical(0.2)")
    time.sleep(12)  # for the client to draw all that it has
    game.on_screen("import", "-window", "root", pictures / "flight-end.png")
    return report


def main() -> None:
    parser = world_options(__doc__)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--speed", type=float, default=20, help="nodes a second")
    parser.add_argument("--heading", type=float, help="degrees clockwise from north")
    parser.add_argument("--pictures", type=Path, default=Path("flight"), help="the folder for the screenshots")
    parser.add_argument("--every", type=float, default=15, help="seconds between screenshots")
    options = parser.parse_args()
    options.pictures.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, live_world(Path(scratch), options.world) as live:
        chosen, length = options.heading is not None, options.speed * options.seconds
        yaw = -math.radians(options.heading) if chosen else best_yaw(live.world, length)
        before = live.baked_regions()
        pilot = {"flight": Path(__file__).with_suffix(".lua").read_text()}
        settings = SERVER | live.settings | {"movement_speed_fast": options.speed}
        with Game(live.folder, Path(scratch) / "game", pilot, settings) as game:
            report = fly(game, yaw, options.seconds, options.pictures, options.every)
        grown = live.baked_regions() - before
    leads, distance = np.array(report["leads"]), report["distance"]
    print(f"flew {distance:,.0f} nodes in {report['seconds']:.0f} s: {distance / report['seconds']:.1f} a second")
    print("heading {:.0f}°, to x = {x:.0f}, z = {z:.0f}".format(-math.degrees(yaw) % 360, **report["position"]))
    print(f"regions grown                  {grown}")
    print(f"mapchunks made before their land had come  {len(report['placeholders'] or ())}")
    for when, away in (report["placeholders"] or ())[:10]:
        print(f"  after {when:.0f} s, {away:.0f} nodes from the player")
    print(f"steps with no ground under the player      {report['missing']:.0f} of {report['steps']:.0f}")
    print(f"lead in nodes: least {leads.min():.0f}, median {np.median(leads):.0f}")
    print(f"the server's longest step      {report['longest_step']:.2f} s")
    print("CPU seconds:", ", ".join(f"{name} {used:.0f}" for name, used in report["cpu"].most_common(4)))
    print(f"The screenshots are in {options.pictures}.")
    if report["missing"] or report["placeholders"]:
        sys.exit("The ground was not always there first.")


if __name__ == "__main__":
    main()
