"""Kill the service while it takes edits and compacts them, and check that no acknowledged edit is lost.

    python -m tests.api.killed_edits [KILLS] [SEED]

Eight clients place voxels. The service compacts after every few commits, and every second kill waits for a compaction
to begin. After each kill, the world and its log must have all the edits. An edit that got no reply is sent again
after the restart, with the same idempotency key, and must be reported as made. At the end the world must pass `check`.
"""

import itertools
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np

from tests.api.running import Service, until
from tests.store.scenes import HIGH, TINY
from worldbake import bake, open_world
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.store.history.edit_log import read_log

CLIENTS, COMMITS_PER_COMPACTION = 8, 6
SERVE = f"""
from worldbake_pipeline.store.history import compaction
compaction.MAX_COMMITS = {COMMITS_PER_COMPACTION}
from worldbake._cli import main
main()
"""


def kill_edits(folder, kills, seed):
    rng, acknowledged, report = random.Random(seed), [], Counter()
    with open_world(folder) as world:
        places = list(itertools.product(range(world.size[0]), range(HIGH, HIGH + 4), range(world.size[1])))
        stone = world.palette.index("stone")
    rng.shuffle(places)
    service = Service(folder.parents[1], "--no-worker")
    service.command[1:3] = "-c", SERVE

    def keep_editing():
        while True:
            edit = dict(zip("xyz", where := places.pop(), strict=True), block="stone")
            key = {"Idempotency-Key": str(where)}
            try:
                reply = service.http.post(f"/v1/worlds/{folder.name}/edits", json={"edits": [edit]}, headers=key)
            except httpx.TransportError:
                places.append(where)
                return
            assert reply.status_code == 200 and reply.json()["voxels"] == 1, reply.text
            acknowledged.append(where)

    def pending():
        return len(list(folder.glob("pending/*.jsonl.gz")))

    for kill in range(kills):
        service.start()
        with ThreadPoolExecutor(CLIENTS) as pool:
            before, clients = len(acknowledged), [pool.submit(keep_editing) for _ in range(CLIENTS)]
            try:
                until(lambda before=before: len(acknowledged) > before + CLIENTS, 120)
                deadline = time.monotonic() + 5
                while (pending() >= COMMITS_PER_COMPACTION) != (kill % 2 == 0) and time.monotonic() < deadline:
                    time.sleep(0.001)
                time.sleep(rng.uniform(0, 0.05 if kill % 2 else 0.1))
            finally:
                service.kill_everything()
            for client in clients:
                client.result()
        report["in a compaction" if pending() >= COMMITS_PER_COMPACTION else "between compactions"] += 1
        with open_world(folder) as world:
            x, y, z = np.array(acknowledged).T
            report["lost"] += int(np.count_nonzero(world.read("blocks")[y, z, x] != stone))
            entries = read_log(folder, world.manifest)
            logged = {tuple(map(edit.get, "xyz")) for entry in entries for one in entry for edit in one["edits"]}
            report["lost"] += len(set(acknowledged) - logged)
    return dict(report) | {"acknowledged": len(acknowledged), "problems": check_world(folder)}


if __name__ == "__main__":
    kills, seed = [*map(int, sys.argv[1:]), *(100, 1)[len(sys.argv) - 1 :]]
    with tempfile.TemporaryDirectory() as data:
        bake("island", Path(data, "worlds", "small"), overrides=TINY).close()
        print(result := kill_edits(Path(data, "worlds", "small"), kills, seed))
    sys.exit(bool(result["lost"] or result["problems"]))
