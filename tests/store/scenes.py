"""A small world, and ways to edit it as the service does."""

import shutil
from contextlib import closing

import numpy as np
import pytest

from tests.fluids.scenes import box
from worldbake import bake, open_world
from worldbake_pipeline.edits.boxes import read_edits
from worldbake_pipeline.edits.editor import Editor
from worldbake_pipeline.store.history.compaction import compact_current, prepare_for_commits, publish_commit
from worldbake_pipeline.store.reading.life import block_table
from worldbake_pipeline.store.writer import open_for_writing

# Two regions, of which the second is a strip.
TINY = {"seed": 3, "size": [291, 131], "region_size": 256, "voxels.height": 128}
HIGH = 120  # above all that is baked
_baked = {}


@pytest.fixture
def folder(tmp_path_factory, tmp_path):
    """A copy of the small world, as `small` in a data folder."""
    if not _baked:
        with bake("island", tmp_path_factory.mktemp("worlds") / "small", overrides=TINY) as world:
            _baked["path"] = world.path
    return shutil.copytree(_baked["path"], tmp_path / "served" / "worlds" / "small")


def commit(folder, *requests):
    """Publish each list of edits as a commit of its own, and leave them pending."""
    with open_for_writing(folder), closing(Editor(folder, prepare_for_commits(folder))) as editor:
        for edits in requests:
            editor.run(read_edits(edits))
            editor.commit(publish_commit)
        return editor.manifest


def compact_world(folder):
    with open_for_writing(folder):
        return compact_current(folder)


def contents(world):
    """The bytes of every layer, and of some overviews."""
    views = [(name, 1) for name in world.layers]
    views += [(name, step) for name in ("height", "water_kind", "splat") for step in (4, 32, 256)]
    return {view: world.read(view[0], step=view[1]).tobytes() for view in views}


def current(folder):
    with open_world(folder) as world:
        return contents(world)


def top_terrain(world):
    solid = block_table(world.manifest).terrain[world.read("blocks")]
    return len(solid) - 1 - solid[::-1].argmax(axis=0)


def map_ground(world):
    return world.sea_level + np.rint((world.read("height") - world.datum) / world.block_height).astype(int)


def summit(world):
    """The x, y and z of the highest ground."""
    z, x = np.unravel_index(world.read("height").argmax(), world.size[::-1])
    return int(x), int(map_ground(world)[z, x]), int(z)


def pit(world, depth=9):
    x, y, z = summit(world)
    return box(x - 3, y - depth, z - 3, (7, world.voxel_height - y + depth, 7), "air")


def random_edits(world, seed, count):
    """Boxes of air, stone and fluid about the surface, some across the regions' border and at the world's edge."""
    random, ground = np.random.default_rng(seed), map_ground(world)
    for number in range(count):
        size = random.integers(1, 6, 3).tolist()
        x, z = (int(random.integers(0, side - 5)) for side in world.size)
        x = (x, x, 254, world.size[0] - size[0])[number % 4]
        block = ("air", "stone", "air", "water", "stone", "molten", "air")[number % 7]
        y = int(np.clip(ground[z, x] + random.integers(-3, 4), 0, HIGH))
        yield [box(x, y, z, size if block in ("air", "stone") else (1, 1, 1), block)]
