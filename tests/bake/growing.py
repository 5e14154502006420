"""Growing a world in a seeded random order, with kills and two growers at once. The long form:

python3 run.py python -m tests.bake.growing 10
"""

import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support import assert_same_world
from worldbake import bake, grow, open_world
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.store.reading.coverage import as_option

# Two tiers of refinement, whose tiles meet inside the world both ways.
STRIP = {"size": [4200, 576], "region_size": 512, "landscape.resolution": 256, "landscape.land": 0.8}


def grower(folder, area):
    command = [sys.executable, "-m", "worldbake", "grow", folder, "--area", as_option(area), "--workers", "1"]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def kill_while_it_works(process, folder, files):
    """Kill a grower once it has written so many files, so that the moment does not depend on the machine's speed."""
    seen = set(before := set(folder.rglob("*")))
    while process.poll() is None and len(seen) < len(before) + files:
        seen.update(folder.rglob("*"))
        time.sleep(0.005)
    process.kill()
    process.communicate()


def grow_at_random(whole, folder, seed, rounds):
    """Grow a copy of a world from one region. Each round, two overlapping growers start, and one of them is killed."""
    chance, (width, depth) = random.Random(seed), whole.size

    def area():
        return chance.randrange(width), chance.randrange(depth), 1, 1

    bake(whole.manifest.recipe, folder, area=area()).close()
    for _ in range(rounds):
        shutil.rmtree(folder / "bake-cache", ignore_errors=True)
        x, z, _, _ = area()
        killed, other = grower(folder, (max(x - 300, 0), z, 600, 1)), grower(folder, (x, max(z - 300, 0), 1, 600))
        kill_while_it_works(killed, folder, chance.randrange(1, 40))
        assert other.wait(600) == 0, other.stderr.read()
        other.stderr.close()
        with open_world(folder) as world:
            assert world.is_baked(x, z, 1, 1)
    assert check_world(folder) == []
    regions = list(whole.manifest.window.tiles(whole.manifest.region_size))
    for region in chance.sample(regions, len(regions)):
        grow(folder, region).close()
    with open_world(folder) as world:
        assert_same_world(whole, world)
        assert (world.manifest.network, world.summary) == (whole.manifest.network, whole.summary)


def main(seeds):
    for seed in range(seeds):
        with tempfile.TemporaryDirectory() as scratch:
            with bake("island", Path(scratch, "whole"), overrides=STRIP | {"seed": seed}) as whole:
                assert check_world(whole.path) == []
                grow_at_random(whole, Path(scratch, "grown"), seed, 5)
            print(f"seed {seed}: the same as the whole bake", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]))
