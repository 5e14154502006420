"""One-voxel edits against the real service, beside an earlier release.

Each of 16 clients, on a connection of its own, digs the top block of a column or puts one on it, anywhere on the
land, and waits for the answer before its next. Each release bakes its own worlds. The service has no worker.

- rate: edits a second, their refusals, and the disk that they take, counted in blocks once the service has stopped.
- neighbours: the median time of another world's tiles, chunks and points, with and without the editors.
- endurance: the median time of an edit and the service's memory, over the first 5,000 edits and over the last.

`--peer` is the Python of an environment that has the earlier release. Kills are in tests/api/killed_edits.py.
"""

import asyncio
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np

from benchmarks.processes import free_port, option_parser, running, wait_for
from worldbake import open_world

CLIENTS, WARM_UP, STRETCH = 16, 16, 5000
MIN_GAIN, MAX_BYTES, MAX_SLOWING, MAX_GROWTH = 20, 50_000, 3, 1.5
Edits = Iterator[dict[str, object]]


class Connection:
    """A client that costs far less than the server does, since both share the machine."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer

    async def ask(self, method: str, path: str, body: str = "") -> tuple[int, float]:
        """The status, and the seconds that it took."""
        start, head = (
            time.perf_counter(),
            f"Host: 127.0.0.1\r\nContent-Type: application/json\r\nContent-Length: {len(body)}",
        )
        self.writer.write(f"{method} {path} HTTP/1.1\r\n{head}\r\n\r\n{body}".encode())
        reply = (await self.reader.readuntil(b"\r\n\r\n")).lower()
        await self.reader.readexactly(int(reply.partition(b"content-length:")[2].split()[0]))
        return int(reply.split()[1]), time.perf_counter() - start


async def edit(port: int, edits: Edits, count: int, statuses: Counter[int]) -> list[float]:
    """Make so many edits, asking again after a 409. Returns the seconds of each."""
    times, queue = list[float](), itertools.islice(edits, count)

    async def client() -> None:
        connection = Connection(*await asyncio.open_connection("127.0.0.1", port))
        for one in queue:
            status, start = 409, time.perf_counter()
            while status == 409:
                status, _ = await connection.ask("POST", "/v1/worlds/island/edits", json.dumps({"edits": [one]}))
                statuses[status] += 1
            times.append(time.perf_counter() - start)
        connection.writer.close()

    await asyncio.gather(*(client() for _ in range(CLIENTS)))
    return times


READS = {
    "tile": "tiles/height/1/{0}/{1}.png",
    "chunk": "chunks/{2}/1/{3}/blocks",
    "point": "point?x={2}&z={3}",
}


async def read(port: int, rounds: int) -> dict[str, float]:
    connection, times = Connection(*await asyncio.open_connection("127.0.0.1", port)), {name: [] for name in READS}
    for number in range(rounds):
        for name, path in READS.items():
            where = path.format(number % 2, number // 2 % 2, number % 16, number // 16 % 16)
            status, seconds = await connection.ask("GET", f"/v1/worlds/other/{where}")
            assert status == 200, where
            times[name].append(seconds)
            await asyncio.sleep(0.002)
    connection.writer.close()
    return {name: statistics.median(taken) for name, taken in times.items()}


async def read_beside_editors(port: int, edits: Edits, rounds: int) -> dict[str, float]:
    reader = asyncio.ensure_future(read(port, rounds))
    await edit(port, itertools.takewhile(lambda _: not reader.done(), edits), sys.maxsize, Counter())
    return await reader


def surface_edits(folder: Path) -> Edits:
    """Without end. Each changes the ground: it digs a column's top block, or puts that back."""
    with open_world(folder) as world:
        dry, heights = world.read("water_kind") == 0, world.read("height")
        ground = world.sea_level + np.rint((heights - world.datum) / world.block_height).astype(int)
    z, x = np.random.default_rng(1).permutation(np.argwhere(dry & (ground > world.sea_level + 2)))[:30_000].T
    for block in itertools.cycle(("air", "stone")):
        for place in zip(x.tolist(), ground[z, x].tolist(), z.tolist(), strict=True):
            yield dict(zip("xyz", place, strict=True), block=block)


def on_disk(folder: Path) -> int:
    return sum(512 * path.stat().st_blocks for path in folder.rglob("*"))


def megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmRSS:")[2].split()[0]) / 1000


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def bake(python: str, data: Path, size: int) -> None:
    data.mkdir()
    for name, side in (("island", size), ("other", 512)):
        command = [python, "-m", "worldbake", "bake", "--out", f"worlds/{name}", f"--set=size={side}"]
        subprocess.run(command, cwd=data, check=True, capture_output=True)


@contextmanager
def service(python: str, data: Path) -> Iterator[tuple[int, int]]:
    """Its port, and its process."""
    port = free_port()
    with running([python, "-m", "worldbake", "serve", "--no-worker", "--port", str(port)], data) as process:
        wait_for(lambda: httpx.get(f"http://127.0.0.1:{port}/healthz", trust_env=False).is_success)
        yield port, process.pid


def rate(name: str, python: str, data: Path, edits: Edits, count: int) -> tuple[float, bool]:
    before, statuses = on_disk(data), Counter[int]()
    with service(python, data) as (port, _):
        asyncio.run(edit(port, edits, WARM_UP, Counter()))
        start = time.perf_counter()
        asyncio.run(edit(port, edits, count, statuses))
        speed = count / (time.perf_counter() - start)
    each = (on_disk(data) - before) / (count + WARM_UP)
    print(f"| {name} | {count:,} | {speed:,.1f} | {statuses[409]:,} | {each / 1000:,.1f} KB |")
    return speed, set(statuses) == {200} and each < MAX_BYTES


def neighbours(data: Path, edits: Edits) -> bool:
    with service(sys.executable, data) as (port, _):
        asyncio.run(edit(port, edits, WARM_UP, Counter()))
        asyncio.run(read(port, 256))
        turns = [(asyncio.run(read(port, 100)), asyncio.run(read_beside_editors(port, edits, 100))) for _ in range(3)]
    print("\n| another world's | alone | beside the editors | times |\n|---|---|---|---|")
    ratios = []
    for name in READS:
        alone, beside = (statistics.median(turn[part][name] for turn in turns) for part in (0, 1))
        ratios.append(beside / alone)
        print(f"| {name} | {1000 * alone:.2f} ms | {1000 * beside:.2f} ms | {ratios[-1]:.1f} |")
    return max(ratios) <= MAX_SLOWING


def endurance(data: Path, edits: Edits, count: int) -> bool:
    print("\n| edits so far | median | slowest | memory | CPU for each |\n|---|---|---|---|---|")
    before, statuses, stretches = on_disk(data), Counter[int](), []
    with service(sys.executable, data) as (port, pid):
        asyncio.run(edit(port, edits, WARM_UP, statuses))
        for _ in range(count // STRETCH):
            spent, times = cpu_seconds(pid), asyncio.run(edit(port, edits, STRETCH, statuses))
            cpu = 1000 * (cpu_seconds(pid) - spent) / STRETCH
            stretches.append((1000 * statistics.median(times), 1000 * max(times), megabytes(pid), cpu))
            row = "| {:,} | {:.1f} ms | {:.0f} ms | {:.0f} MB | {:.2f} ms |"
            print(row.format(len(stretches) * STRETCH, *stretches[-1]), flush=True)
    (first, last), each = (stretches[0], stretches[-1]), (on_disk(data) - before) / count
    print(f"\nStatuses: {dict(statuses)}. On disk: {each:,.0f} bytes an edit.")
    return set(statuses) == {200} and last[0] <= MAX_GROWTH * first[0] and last[2] <= MAX_GROWTH * first[2]


def main() -> int:
    parser = option_parser(__doc__)
    parser.add_argument("parts", nargs="*", default=["rate", "neighbours", "endurance"])
    parser.add_argument("--peer", metavar="PYTHON", help="without it, the rate is compared with nothing")
    parser.add_argument("--size", type=int, default=2048, help="of the world")
    parser.add_argument("--peer-edits", type=int, default=100, help="each takes the peer a region's worth of disk")
    parser.add_argument("--edits", type=int, default=100_000, help="of the test of endurance")
    options, met = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as name:
        ours, theirs = Path(name, "ours"), Path(name, "theirs")
        bake(sys.executable, ours, options.size)
        edits = surface_edits(ours / "worlds" / "island")
        if "rate" in options.parts:
            print("| release | edits | a second | 409s | disk for each |\n|---|---|---|---|---|")
            speed, sound = rate("this", sys.executable, ours, edits, 1000)
            met.append(sound)
            if options.peer:
                bake(options.peer, theirs, options.size)
                peer, _ = rate(
                    "peer", options.peer, theirs, surface_edits(theirs / "worlds" / "island"), options.peer_edits
                )
                print(f"\n{speed / peer:.0f} times the peer's rate (at least {MIN_GAIN}).")
                met.append(speed >= MIN_GAIN * peer)
        if "neighbours" in options.parts:
            met.append(neighbours(ours, edits))
        if "endurance" in options.parts:
            met.append(endurance(ours, edits, options.edits))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
