"""What fluids cost: settlement against a dense sweep, and an edit against a bake.

Each figure is a ratio of two times from the same run. It exits with 1 if a target is missed.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from fastapi.testclient import TestClient

from benchmarks.processes import option_parser, seconds
from tests.fluids.reference import dense_step
from tests.fluids.scenes import STONE, WATER, box, finish, same
from worldbake import bake, fluids, open_world
from worldbake_api.app import create_app
from worldbake_flows.settings import load_settings

MAX_OF_A_BAKE = 0.10
# Two times that should be equal may differ by this much: the region files that they copy are not the same size.
MAX_GROWTH = 1.5


def hillside(side: int, springs: int) -> tuple[np.ndarray, np.ndarray]:
    """Ridges that fall eastward in steps, with sources on their tops."""
    x = np.arange(side)
    ground = np.broadcast_to(24 - (x % 64) // 3, (side, side))
    blocks = (np.arange(32)[:, None, None] <= ground) * np.uint8(STONE)
    meta = np.zeros_like(blocks)
    for number in range(springs):
        place = 25, 64 + 128 * (number % (side // 128)), 128 * (number // (side // 128))
        blocks[place], meta[place] = WATER, 8
    return blocks, meta


def settling(scene: tuple[np.ndarray, np.ndarray]) -> tuple[int, float]:
    """The cell updates of a scene's settlement, and the least of five times."""
    simulators = [fluids.Simulator.from_arrays(*scene) for _ in range(6)]
    return simulators.pop().settle(), min(seconds(simulator.settle) for simulator in simulators)


def proportion() -> bool:
    print("Settlement follows the changes, and not the world")
    times = {}
    for side, springs in ((256, 1), (1024, 1), (1024, 8), (1024, 64)):
        updates, times[side, springs] = settling(hillside(side, springs))
        print(f"  {side:>5}² with {springs:>2} springs: {updates:>8,} updates in {1000 * times[side, springs]:7.1f} ms")
    print(f"  16 times the world takes {times[1024, 1] / times[256, 1]:.2f} times as long (at most {MAX_GROWTH})")
    return times[1024, 1] / times[256, 1] <= MAX_GROWTH


def against_dense() -> bool:
    print("Cell updates a second, on 512 × 32 × 512 voxels")
    scene = hillside(512, 16)
    start, state, updates = time.perf_counter(), scene, 0
    while changed := np.count_nonzero((following := dense_step(*state, WATER))[1] != state[1]):
        state, updates = following, updates + changed
    dense = updates / (time.perf_counter() - start)
    print(f"  {'dense numpy sweep':<18} {dense:>12,.0f}")
    ways = {
        "settlement": lambda simulator: simulator.settle(),
        "gravity sweep": lambda simulator: sum(finish(simulator, simulator.sweep)),
        "snapshot ticks": lambda simulator: sum(finish(simulator, simulator.tick)),
    }
    agree = True
    for name, way in ways.items():
        simulator, start = fluids.Simulator.from_arrays(*scene), time.perf_counter()
        rate = way(simulator) / (time.perf_counter() - start)
        agree &= same(simulator.read(), state)
        print(f"  {name:<18} {rate:>12,.0f}  {rate / dense:,.0f}×")
    return agree


def springs_on_land(folder: Path, count: int) -> list[dict[str, object]]:
    """Edits that each put a source on dry ground, spread over the middle of the island."""
    random, edits = np.random.default_rng(1), list[dict[str, object]]()
    with open_world(folder) as world:
        while len(edits) < count:
            x, z = (int(side * random.uniform(0.25, 0.75)) for side in world.size)
            if not world.read("water_kind", x, z, 1, 1).any():
                edits.append(box(x, int(np.flatnonzero(world.read("blocks", x, z, 1, 1)).max()) + 1, z, block="water"))
    return edits


def edit_times(folder: Path) -> list[float]:
    return [seconds(fluids.edit, folder, [edit]) for edit in springs_on_land(folder, 22)][1:]


def edits(data: Path, size: int, larger: int) -> bool:
    print("One source placed on land, settled and published; the median of 21")
    worlds = data / "worlds"
    bake("island", worlds / "warm-up", overrides={"size": 512})
    baking = seconds(lambda: bake("island", worlds / "island", overrides={"size": size}))
    here = statistics.median(times := edit_times(worlds / "island"))
    print(f"  {size}²: {1000 * here:.0f} ms, {here / baking:.1%} of its bake of {baking:.1f} s (under 10%)")
    print(f"  the slowest: {1000 * max(times):.0f} ms, {max(times) / baking:.1%}")
    bake("island", worlds / "larger", overrides={"size": larger})
    there = statistics.median(edit_times(worlds / "larger"))
    print(f"  {larger}²: {1000 * there:.0f} ms, {there / here:.2f} times as long (at most {MAX_GROWTH})")

    # No worker and no Prefect server run here, so a request that waited for a flow run could not succeed.
    with TestClient(create_app(load_settings(data=data)), base_url="http://127.0.0.1") as client:
        replies = [
            client.post("/v1/worlds/island/edits", json={"edits": [edit]})
            for edit in springs_on_land(worlds / "island", 43)[22:]
        ]
    inline = sum(reply.status_code == 200 and reply.json()["at_rest"] for reply in replies)
    served = statistics.median(reply.elapsed.total_seconds() for reply in replies)
    print(
        f"  over HTTP: {1000 * served:.0f} ms; {inline} of {len(replies)} at rest within the request, with no flow run"
    )
    return here < MAX_OF_A_BAKE * baking and there <= MAX_GROWTH * here and inline > len(replies) / 2


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--size", type=int, default=4096)
    parser.add_argument("--larger", type=int, default=8192)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as data:
        met = [proportion(), against_dense(), edits(Path(data), arguments.size, arguments.larger)]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
