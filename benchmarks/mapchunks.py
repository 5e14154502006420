"""How long Luanti's server takes to make a mapchunk: in a live world of ours, and with its own generator, v7.

Both run Minetest Game on one generator thread, and make the same box of mapchunks around the spawn of `frontier`, from
our lowest to our highest. The time is the server's CPU time, in all of its threads, with saving the map. Ours starts
once the mod has the box's columns in files. What fetching those cost the server is added to it, and what they cost the
service is given beside it.
"""

import json
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.live_world import live_world, world_options
from tests.export.luanti_game import Game, vector

MAPCHUNK, FIRST = 80, -32
SETTINGS = {"num_emerge_threads": 1, "dedicated_server_step": 0.09, "max_block_generate_distance": 1}
CAUGHT_UP = "worldbake.live_status().stale + worldbake.live_status().working == 0"
HIGHEST = """
local highest = 1
for x = {x}, {x} + {last}, 4 do
    for z = {z}, {z} + {last}, 4 do
        highest = math.max(highest, select(2, worldbake.surface(x, z)) or 1)
    end
end
return highest
"""


def cpu_seconds(pid: int) -> float:
    return sum(psutil.Process(pid).cpu_times()[:2])


def server_seconds(game: Game) -> float:
    return game.lua("return os.clock()")


def generate(game: Game, low: tuple[int, ...], high: tuple[int, ...]) -> float:
    start = server_seconds(game)
    game.emerge(low, high)
    time.sleep(6)  # the server saves its map every 5.3 s
    return server_seconds(game) - start


def main() -> None:
    parser = world_options(__doc__)
    parser.add_argument("--columns", type=int, default=8, help="on each side of the box")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, live_world(Path(scratch), options.world) as live:
        root, numbers = Path(scratch), json.loads((live.folder / "worldmods/worldbake/world.json").read_text())
        side = options.columns * MAPCHUNK
        x, z = ((int(numbers["spawn"][axis]) - side // 2 - FIRST) // MAPCHUNK * MAPCHUNK + FIRST for axis in "xz")
        origin, bottom = numbers["live"]["origin"], numbers["bottom"]
        live.grow((x - origin["x"] - 256, origin["z"] - z - side - 256, side + 512, side + 512))
        with Game(live.folder, root / "ours", settings=SETTINGS | live.settings) as game:
            game.lua("worldbake.fetch_area(worldbake.world.spawn, worldbake.world.spawn)")  # it loads the kernels
            game.until(CAUGHT_UP)
            start, served = server_seconds(game), cpu_seconds(live.service_pid)
            game.lua(f"worldbake.fetch_area({vector((x, 0, z))}, {vector((x + side - 1, 0, z + side - 1))})")
            game.until(CAUGHT_UP)
            fetching, served = server_seconds(game) - start, cpu_seconds(live.service_pid) - served
            ground = game.lua(HIGHEST.format(x=x, z=z, last=side - 1))
            low, high = (x, bottom, z), (x + side - 1, ground, z + side - 1)
            ours = generate(game, low, high)
            assert game.lua("return worldbake.live_status().owed") == 0
        (peer := root / "peer").mkdir()
        (peer / "world.mt").write_text("gameid = minetest\nbackend = sqlite3\n")
        with Game(peer, root / "v7", settings=SETTINGS | {"mg_name": "v7", "fixed_map_seed": 1}) as game:
            theirs = generate(game, low, high)
    count = options.columns**2 * int((high[1] - bottom) // MAPCHUNK + 1)
    print(f"{count} mapchunks, from y = {bottom} up")
    print(f"ours  {1000 * (ours + fetching) / count:6.1f} ms each, of which {1000 * fetching / count:.1f} to fetch")
    print(f"v7    {1000 * theirs / count:6.1f} ms each")
    print(f"The service took {1000 * served / count:.1f} ms for each.")
    print(f"Ours is {theirs / (ours + fetching):.2f} times as fast (at least 1).")


if __name__ == "__main__":
    main()
