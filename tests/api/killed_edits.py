"""Kill the service as it takes edits and folds them, and see that every acknowledged edit is there.

    python -m tests.api.killed_edits [KILLS] [SEED]

Eight clients place voxels. The service is made to fold after every few commits, and every second kill waits for a
fold to begin. After each kill the world must open with all the edits,
in its log too, and at the end pass `check`.
"""

import itertools
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import numpy as np

from tests.api.running import Service, until
from tests.store.scenes import HIGH, TINY
from worldbake import bake, open_world
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.store.history.edit_log import read_log

CLIENTS, COMMITS_A_FOLD = 8, 6
SERVE = f"""
from worldbake_pipeline.store.history import compaction
compaction.MAX_COMMITS = {COMMITS_A_FOLD}
from worldbake._cli import main
main()
"""


def kill_edits(folder, kills, seed):
    chance, acknowledged, report = random.Random(seed), [], Counter()
    with open_world(folder) as world:
        places = list(itertools.product(range(world.size[0]), range(HIGH, HIGH + 4), range(world.size[1])))
        stone = world.palette.index("stone")
    chance.shuffle(places)
    service = Service(folder.parents[1], "--no-worker")
    service.command[1:3] = "-c", SERVE

    def edit_on():
        with suppress(httpx.TransportError):
            while True:
                edit = dict(zip("xyz", where := places.pop(), strict=True), block="stone")
                reply = service.http.post(f"/v1/worlds/{folder.name}/edits", json={"edits": [edit]})
                assert reply.status_code == 200, reply.text
                acknowledged.append(where)

    def pending():
        return len(list(folder.glob("pending/*.gz")))

    for kill in range(kills):
        service.start()
        with ThreadPoolExecutor(CLIENTS) as pool:
            before, clients = len(acknowledged), [pool.submit(edit_on) for _ in range(CLIENTS)]
            try:
                until(lambda before=before: len(acknowledged) > before + CLIENTS, 120)
                deadline = time.monotonic() + 5
                while (pending() >= COMMITS_A_FOLD) != (kill % 2 == 0) and time.monotonic() < deadline:
                    time.sleep(0.001)
                time.sleep(chance.uniform(0, 0.05 if kill % 2 else 0.1))
            finally:
                service.kill_everything()
            for client in clients:
                client.result()
        report["in a fold" if pending() >= COMMITS_A_FOLD else "between folds"] += 1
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
