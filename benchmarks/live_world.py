"""A service that serves a world, and a live Luanti world that is generated from it."""

import argparse
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx

from benchmarks.processes import option_parser, service, wait_for, worldbake


class LiveWorld(NamedTuple):
    folder: Path  # Luanti's
    world: Path
    http: httpx.Client
    service_pid: int

    @property
    def settings(self) -> dict[str, object]:
        return {"secure.http_mods": "worldbake"}

    def baked_regions(self) -> int:
        return len(self.http.get(f"/v1/worlds/{self.world.name}").json()["baked"])

    def grow(self, area: tuple[int, int, int, int]) -> None:
        self.http.post(f"/v1/worlds/{self.world.name}/grow", json={"area": area}, timeout=900).raise_for_status()


def world_options(description: str) -> argparse.ArgumentParser:
    parser = option_parser(description)
    parser.add_argument("--world", type=Path, help="a baked world to use a copy of. Default: bake `frontier`")
    return parser


@contextmanager
def live_world(scratch: Path, baked: Path | None) -> Iterator[LiveWorld]:
    world, folder = scratch / "worlds" / "frontier", scratch / "luanti"
    if baked:
        shutil.copytree(baked, world)
    else:
        worldbake("bake", "frontier", "--out", world)
    with service(scratch) as (http, pid):
        worldbake("export", world, "--format", "luanti", "--live", http.base_url, "--out", folder)
        wait_for(lambda: http.get("/readyz").is_success)
        yield LiveWorld(folder, world, http, pid)
