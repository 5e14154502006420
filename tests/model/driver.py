"""The real world that the model is compared with. Each method does what a command or the service does."""

import functools
import shutil
import tempfile
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from tests.model.model import SPELL, Snapshot
from worldbake import StoreError, bake, fluids, grow, open_world, repair, run_weather
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.edits.boxes import read_edits
from worldbake_pipeline.edits.editor import Editor
from worldbake_pipeline.edits.passes import lock_world, tick_budget
from worldbake_pipeline.store.format.manifest_files import read_manifest
from worldbake_pipeline.store.history import compaction, edit_log, pruning, revisions

TINY = {"size": [288, 48], "region_size": 256, "voxels.height": 64, "sea_level": 20}  # two regions
GROWING = {"size": [544, 40], "area": [0, 0, 1, 1]}  # three, of which a first bake has one


class Recipe(NamedTuple):
    seed: int
    snowy: bool  # another look on the same ground
    grows: bool

    @property
    def overrides(self):
        look = {"splat.snow.height": [0.6, 1]} if self.snowy else {}
        return TINY | {"seed": self.seed} | look | (GROWING if self.grows else {})


def _kind(name, kind, definition):
    if kind in ("wood", "leaves") or definition.get("loose") or definition.get("aquatic"):
        return "bulky"
    return kind if kind != "plant" else "bulky" if definition["shape"] == "cube" else "small"


def snapshot(world):
    width = sum(region.width for region in world.baked)
    life, found, kinds = world.manifest.recipe["life"], world.instances(width=width), world.block_kinds
    return Snapshot(
        revision=world.revision,
        layers={name: world.read(name, width=width) for name in world.layers},
        palette=list(world.palette),
        kinds=[_kind(name, kinds[name], life["blocks"].get(name, {})) for name in world.palette],
        species=[life["species"][name] for name in world.species],
        instances=set(zip(*(found[key].tolist() for key in ("x", "y", "z", "species")), strict=True)),
        sea_level=world.sea_level,
        datum=world.datum,
        block_height=world.block_height,
    )


@functools.cache
def unedited(recipe):
    with (
        tempfile.TemporaryDirectory() as folder,
        bake("island", Path(folder, "w"), overrides=recipe.overrides, area="all") as world,
    ):
        return snapshot(world)


class Driver:
    def __init__(self, folder):
        self.folder = folder

    def read(self):
        with open_world(self.folder) as world:
            return snapshot(world)

    def read_revision(self, number):
        """None if it is not kept."""
        if not (world := revisions.open_revision(self.folder, number)):
            return None
        with world:
            return snapshot(world)

    def revision(self):
        return read_manifest(self.folder).revision

    def recipe(self):
        recipe = read_manifest(self.folder).recipe
        return Recipe(recipe["seed"], recipe["splat"]["snow"].get("height") == [0.6, 1], bool(recipe.get("area")))

    def width(self):
        manifest = read_manifest(self.folder)
        return min(manifest.regions[-1].x + manifest.region_size, manifest.size[0])

    def log(self):
        """The edit log, as the model writes it."""
        logged = edit_log.read_log(self.folder, read_manifest(self.folder))
        entries = (entry for entry in logged if entry and not edit_log.grown_in(entry))
        return tuple(
            SPELL
            if edit_log.spell_in(entry) is not None
            else [{"size": [1, 1, 1]} | edit for one in entry for edit in one["edits"]]
            for entry in entries
        )

    def files(self):
        """The bytes of each file but the bake's cache and the locks, by relative path."""
        paths = {path.relative_to(self.folder).as_posix(): path for path in sorted(self.folder.rglob("*"))}
        skipped = (".", "bake-cache/")
        return {
            name: path.read_bytes() for name, path in paths.items() if path.is_file() and not name.startswith(skipped)
        }

    def drop_cache(self):
        shutil.rmtree(self.folder / "bake-cache", ignore_errors=True)

    def bake(self, recipe, **options):
        bake("island", self.folder, overrides=recipe.overrides, **options).close()

    def grow(self, width):
        grow(self.folder, (0, 0, width, 1)).close()

    def edit(self, edits, ticks, pending):
        """Returns the revision that acknowledges it. The service leaves its commits `pending`."""
        if not pending:
            return fluids.edit(self.folder, edits, ticks=ticks).revision
        with (
            lock_world(self.folder),
            closing(Editor(self.folder, compaction.prepare_for_commits(self.folder))) as editor,
        ):
            editor.run(read_edits(edits), tick_budget(ticks))
            return editor.commit(compaction.publish_commit)[0].revision

    def compact(self):
        with lock_world(self.folder):
            compaction.compact_current(self.folder)

    def weather(self, sky, steps, amount):
        run_weather(self.folder, sky, steps=steps, amount=amount).close()

    def roll_back(self, number):
        """Returns whether that revision is kept."""
        with lock_world(self.folder):
            compaction.compact_if_possible(self.folder)
            if not (earlier := revisions.open_revision(self.folder, number)):
                return False
            with earlier:
                revisions.roll_back(self.folder, earlier.manifest)
            return True

    def prune(self, keep):
        with lock_world(self.folder):
            compaction.compact_if_possible(self.folder)
            return pruning.prune(self.folder, keep).revisions

    def repair(self, **options):
        repair(self.folder, **options)

    def check(self):
        if problems := check_world(self.folder):
            raise StoreError("\n".join(problems))
