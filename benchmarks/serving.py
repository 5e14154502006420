"""The service under wrk: chunks cold and cached beside bare Starlette and nginx, and small reads under other work.

It needs wrk and nginx. Each server is one process on loopback. The peers send one body from memory, of the same mean
size, and Starlette does nothing else. The world is the default island, and its files are in the system's cache.

Cached: a thousand chunks of the surface, again and again, which fit in the service's own cache of replies.
Cold: a new server is asked once for every chunk of blocks that is not all air, in random order. It reads each
from its file and checks it. The time includes verifying and indexing the region files. Starlette gets as many requests.
Under tiles: one client asks a new server for /healthz, or for cached chunks, as fast as it answers. It does so
alone, and then while 48 others ask once for every PNG tile of every layer, in random order.
"""

import itertools
import random
import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx
import numpy as np
import psutil

from benchmarks.processes import free_port, option_parser, running, service, wait_for
from worldbake import World, bake
from worldbake_pipeline.pictures.pyramid import deepest_zoom, tile_window
from worldbake_pipeline.pictures.tile_encoding import tiled_layers

ROUNDS, CONNECTIONS, TILE_CLIENTS, CHUNKS = 3, 32, 48, 1000
CACHED_SHARE, COLD_SHARE = 0.7, 0.6  # the minimum shares of Starlette's rate
MAX_SLOWDOWN = 3
WORLD = "/v1/worlds/island"
STARLETTE = """
import sys, pathlib, uvicorn
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

bodies = {name: pathlib.Path(name).read_bytes() for name in sys.argv[2:]}
async def get(request):
    return Response(bodies[request.path_params["name"]], media_type="application/octet-stream")
uvicorn.run(Starlette(routes=[Route("/{name}", get)]), port=int(sys.argv[1]), access_log=False, log_level="error")
"""
NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
http { access_log off; keepalive_requests 1000000000; open_file_cache max=8;
       server { listen 127.0.0.1:%d; root .; } }
"""
# Every server gets its requests through the same scripts, so wrk's own cost is the same.
READ_PATHS = """
local requests, at = {}, 0
function init(arguments)
  for path in io.lines(arguments[1]) do requests[#requests + 1] = wrk.format(nil, path) end
end
"""
REPEATEDLY = """
function request() at = at % #requests + 1; return requests[at] end
function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print("result", summary.requests, summary.duration / 1e6, failed, latency:percentile(99) / 1e3)
end
"""
# wrk calls `request` once before it starts, and sends nothing for an empty text. It has no fine clock of its own.
ONCE_EACH = """
local ffi = require("ffi")
ffi.cdef("int gettimeofday(long *time, void *zone);")
local function now()
  local time = ffi.new("long[2]")
  ffi.C.gettimeofday(time, nil)
  return tonumber(time[0]) + tonumber(time[1]) % 2^32 / 1e6
end
local start, answered, failed = nil, 0, 0
function request()
  at = at + 1
  if at == 2 then start = now() end
  return requests[math.max(at - 1, 1)] or ""
end
function response(status)
  answered, failed = answered + 1, failed + (status == 200 and 0 or 1)
  if answered == #requests then print("result", answered, now() - start, failed, "nan"); os.exit(0) end
end
"""


class Load(NamedTuple):
    requests: float
    seconds: float
    failed: float
    slow_milliseconds: float  # the 99th percentile

    @property
    def rate(self) -> float:
        return self.requests / self.seconds


class Wrk:
    """A run of wrk, which starts at once. It ends after `seconds`, or with `ONCE_EACH` at its last reply."""

    def __init__(
        self,
        folder: Path,
        url: object,
        paths: list[str],
        script: str = REPEATEDLY,
        seconds: int = 600,
        clients: int = CONNECTIONS,
        encoding: str = "deflate",
    ) -> None:
        own = Path(tempfile.mkdtemp(dir=folder))
        (own / "paths").write_text("\n".join(paths))
        (own / "script.lua").write_text(READ_PATHS + script)
        command = ["wrk", "-t1", f"-c{clients}", f"-d{seconds}s", "--timeout", "60s", "-s", "script.lua"]
        command += ["-H", f"Accept-Encoding: {encoding}", str(url), "--", "paths"]
        self._process = subprocess.Popen(command, cwd=own, stdout=subprocess.PIPE, text=True)

    def wait(self) -> Load:
        if not (result := re.search(r"^result(.*)", report := self._process.communicate()[0], re.MULTILINE)):
            sys.exit(f"wrk did not finish:\n{report}")
        return Load(*map(float, result[1].split()))

    def stop(self) -> Load:
        self._process.send_signal(signal.SIGINT)
        return self.wait()


def shuffled(paths: list[str]) -> list[str]:
    return random.Random(1).sample(paths, len(paths))


def surface_chunks(world: World) -> list[str]:
    """Chunks that hold the ground's surface."""
    cells = np.random.default_rng(1).integers(0, world.size, (CHUNKS, 2))
    levels = world.sea_level + (world.read("height")[cells[:, 1], cells[:, 0]] - world.datum) / world.block_height
    return [
        f"{WORLD}/chunks/{x // 32}/{int(y) // 32}/{z // 32}/blocks" for (x, z), y in zip(cells, levels, strict=True)
    ]


def filled_chunks(world: World) -> list[str]:
    """Every chunk that is not all air. Air is not stored, and so costs less."""
    places = np.ndindex(-(-world.size[0] // 32), world.voxel_height // 32, -(-world.size[1] // 32))
    return shuffled([f"{WORLD}/chunks/{x}/{y}/{z}/blocks" for x, y, z in places if world.chunk(x, y, z).any()])


def every_tile(world: World) -> list[str]:
    places = [(zoom, x, z) for zoom in range(deepest_zoom(world.size) + 1) for x, z in np.ndindex(2**zoom, 2**zoom)]
    tiles = itertools.product(tiled_layers(world, "png"), (one for one in places if tile_window(world.size, *one)))
    return shuffled([f"{WORLD}/tiles/{layer}/{zoom}/{x}/{z}.png" for layer, (zoom, x, z) in tiles])


def mean_size(http: httpx.Client, paths: list[str]) -> int:
    return int(statistics.mean(int(http.get(path).headers["content-length"]) for path in paths[:CHUNKS]))


@contextmanager
def new_service(folder: Path) -> Iterator[httpx.Client]:
    """A service that has started, is idle and has read no world. It has no worker: Prefect takes 10 s to start."""
    port = free_port()
    with (
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60) as http,
        running([sys.executable, "-m", "worldbake", "serve", "--no-worker", "--port", str(port)], folder) as server,
    ):
        wait_for(lambda: http.get("/healthz").is_success)
        processes = psutil.Process(server.pid), *psutil.Process(server.pid).children()
        wait_for(lambda: all(process.cpu_percent(0.2) < 10 for process in processes))
        yield http


@contextmanager
def peers(folder: Path, sizes: dict[str, int]) -> Iterator[list[str]]:
    """The addresses of Starlette and nginx, which send `sizes[NAME]` bytes at /NAME."""
    for name, size in sizes.items():
        (folder / name).write_bytes(bytes(size))
    ports = free_port(), free_port()
    (folder / "nginx.conf").write_text(NGINX % ports[1])
    with ExitStack() as stack:
        stack.enter_context(running([sys.executable, "-c", STARLETTE, str(ports[0]), *sizes], folder))
        stack.enter_context(running(["nginx", "-p", str(folder), "-c", "nginx.conf", "-e", "stderr"], folder))
        urls = [f"http://127.0.0.1:{port}" for port in ports]
        wait_for(lambda: all(httpx.get(f"{url}/{name}").is_success for url in urls for name in sizes))
        yield urls


def report_chunks(label: str, size: int, rounds: list[list[Load]], min_share: float) -> bool:
    """Each round has the loads of the service, Starlette and nginx."""
    ours, starlette, nginx = np.median([[load.rate for load in loads] for loads in rounds], axis=0)
    print(
        f"| {label} | {size:,} | {ours:,.0f} | {starlette:,.0f} | {nginx:,.0f} "
        f"| {ours / starlette:.0%} | {ours / nginx:.0%} |"
    )
    return ours >= min_share * starlette and not any(load.failed for loads in rounds for load in loads)


def cached_chunks(folder: Path, paths: list[str], seconds: int) -> bool:
    met = True
    with new_service(folder) as http:
        sizes = {"deflate": mean_size(http, paths), "identity": 32**3}
        with peers(folder, sizes) as urls:
            for encoding, label, min_share in (("deflate", "as stored", CACHED_SHARE), ("identity", "inflated", 0)):
                targets = [(http.base_url, paths), *((url, [f"/{encoding}"]) for url in urls)]
                rounds = [
                    [Wrk(folder, *target, seconds=seconds, encoding=encoding).wait() for target in targets]
                    for _ in range(ROUNDS)
                ]
                met &= report_chunks(f"cached, {label}", sizes[encoding], rounds, min_share)
    return met


def cold_chunks(folder: Path, paths: list[str]) -> bool:
    with new_service(folder) as http:
        size, rounds = mean_size(http, paths), []
    with peers(folder, {"deflate": size}) as urls:
        for _ in range(ROUNDS + 2):  # a round takes about a second
            with new_service(folder) as http:
                targets = [(http.base_url, paths), *((url, ["/deflate"] * len(paths)) for url in urls)]
                rounds.append([Wrk(folder, *target, ONCE_EACH).wait() for target in targets])
    return report_chunks(f"{len(paths):,} cold, as stored", size, rounds, COLD_SHARE)


def under_tiles(folder: Path, label: str, paths: list[str], tiles: list[str], seconds: int) -> bool:
    with new_service(folder) as http:
        Wrk(folder, http.base_url, paths * 3, ONCE_EACH, clients=1).wait()  # now they are cached
        alone = Wrk(folder, http.base_url, paths, seconds=seconds, clients=1).wait()
        crowd = Wrk(folder, http.base_url, tiles, ONCE_EACH, clients=TILE_CLIENTS)
        probe = Wrk(folder, http.base_url, paths, clients=1)
        drawn, beside = crowd.wait(), probe.stop()
    slowdown = alone.rate / beside.rate
    times = " | ".join(f"{1e3 / load.rate:.3f} | {load.slow_milliseconds:.2f}" for load in (alone, beside))
    print(f"| {label} | {times} | {slowdown:.1f} | {drawn.rate:,.0f} |")
    return slowdown <= MAX_SLOWDOWN and not (alone.failed or beside.failed or drawn.failed)


def rebake(folder: Path, paths: list[str], size: int) -> bool:
    tiles, start = [f"{WORLD}/tiles/{layer}/0/0/0.png" for layer in ("height", "splat", "relief")], time.perf_counter()
    with service(folder) as (http, _):
        wait_for(lambda: http.get(tiles[0]).is_success)
        print(f"\nFirst tile {time.perf_counter() - start:.2f} s after the start.")
        wait_for(lambda: http.get("/readyz").json()["jobs"])
        print(f"Jobs can run {time.perf_counter() - start:.1f} s after it.")
        wrk = Wrk(folder, http.base_url, paths + tiles)
        try:
            order = {"world": "island", "set": {"size": size, "seed": 2}}
            job = http.post("/v1/bakes", json=order).headers["location"]
            wait_for(lambda: http.get(job).json()["finished"])
            time.sleep(2)  # the new revision's files are opened under load too
        finally:
            load = wrk.stop()
        result = http.get(job).json()["result"]
    print(
        f"During a rebake ({result}): {load.requests:,.0f} reads, {load.rate:,.0f} a second, {load.failed:.0f} failed."
    )
    return not load.failed and result == {"revision": 2}


def main() -> int:
    parser = option_parser(__doc__)
    parser.add_argument("--seconds", type=int, default=3, help="of each run of wrk that repeats its requests")
    parser.add_argument("--size", type=int, default=2048, help="of the world")
    options = parser.parse_args()
    if not (shutil.which("wrk") and shutil.which("nginx")):
        sys.exit("needs wrk and nginx: apt-get install wrk nginx-light")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with bake("island", folder / "worlds" / "island", overrides={"size": options.size}) as world:
            surface, filled, tiles = surface_chunks(world), filled_chunks(world), every_tile(world)
        print("| chunks | bytes | worldbake /s | Starlette /s | nginx /s | of Starlette | of nginx |")
        print("|---" * 7 + "|")
        met = [cached_chunks(folder, surface, options.seconds), cold_chunks(folder, filled)]
        print(f"\n| ms | alone: mean | 99% | under {len(tiles):,} cold tiles: mean | 99% | slowdown | tiles /s |")
        print("|---" * 7 + "|")
        for label, paths in (("/healthz", ["/healthz"]), ("cached chunks", surface)):
            met.append(under_tiles(folder, label, paths, tiles, options.seconds))
        met.append(rebake(folder, surface, options.size))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
