import itertools
import json
import subprocess
import sys

import numpy as np
import pytest

from tests.fluids.reference import dense_rest
from tests.fluids.scenes import SKY, box, dry_column, finish, same
from tests.support import SMALL, assert_same_world, worldbake
from worldbake import InputError, StoreError, bake, fluids, open_world
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.store.format.journal import read_journal
from worldbake_pipeline.store.format.manifest_files import read_manifest
from worldbake_pipeline.store.format.region_files import rewrite_region
from worldbake_pipeline.store.history.diff import changes_between
from worldbake_pipeline.store.history.edit_log import count_entry
from worldbake_pipeline.store.history.pruning import prune
from worldbake_pipeline.store.history.publishing import publish

pytestmark = pytest.mark.slow

# A shelf in the sky where four regions meet, and a window around it.
SHELF = box(240, SKY, 240, (32, 1, 32))
AROUND = (224, 224, 64, 64)


def voxels(folder, window=AROUND):
    with open_world(folder) as world:
        return world.read("blocks", *window), world.read("water_meta", *window)


def test_an_edit_settles_across_borders_and_lists_its_chunks(island_copy):
    folder, before = island_copy.path, island_copy.manifest
    done = fluids.edit(folder, [SHELF, box(254, SKY + 1, 254, block="water")])
    assert (done.at_rest, done.revision, done.voxels) == (True, before.revision + 1, 32 * 32 + 113)
    assert done.chunks == tuple((cx, SKY // 32, cz) for cx in (7, 8) for cz in (7, 8))
    after = read_manifest(folder)
    assert sorted(map(tuple, changes_between(folder, before, after, 1000).chunks)) == list(done.chunks)
    assert len(set(before.regions) & set(after.regions)) == len(before.regions) - 4
    assert voxels(folder)[1][SKY + 1, 30, 30:38].tolist() == [8, 7, 6, 5, 4, 3, 2, 1]
    assert not island_copy.chunk(7, SKY // 32, 7).any(), "an open world keeps its revision"


def test_a_spring_on_the_ground_wets_the_maps_until_it_is_removed(island_copy):
    folder, (x, y, z) = island_copy.path, dry_column(island_copy)
    done = fluids.edit(folder, [box(x, y, z, block="water")])
    with open_world(folder) as world:
        blocks, meta = world.read("blocks"), world.read("water_meta")
        wetted = (meta != island_copy.read("water_meta")).any(axis=0) & (island_copy.read("water_kind") == 0)
        assert np.array_equal(world.read("water_kind") == 4, wetted) and wetted.sum() == done.spilled > 1
        assert world.read("water_surface")[z, x] == pytest.approx(
            world.datum + (y - world.sea_level) * world.block_height
        )
        assert not np.array_equal(world.read("water_kind", step=4), island_copy.read("water_kind", step=4))
    assert blocks[y, z, x] == world.palette.index("water")
    assert check_world(folder) == []

    fluids.edit(folder, [{"x": x, "y": y, "z": z, "remove_sources": True}])
    baked = island_copy.read("blocks")
    washed = np.isin(baked, fluids.catalogue(island_copy).plant_ids) & (blocks != baked)
    text_at = fluids.Queries(island_copy).block_state
    replanted = [box(x, y, z, block=text_at(x, y, z)) for y, z, x in np.argwhere(washed).tolist()]
    assert fluids.edit(folder, replanted).voxels == len(replanted) > 0
    with open_world(folder) as world:
        for layer in world.layers:
            assert np.array_equal(world.read(layer), island_copy.read(layer), equal_nan=True), layer


def test_digging_and_building_pass_the_check(island_copy):
    z, x = np.argwhere(island_copy.read("water_kind")[8:-8, 8:-8] == 3)[0].tolist()
    y = int(np.flatnonzero(island_copy.read("water_meta", x + 8, z + 8, 1, 1)).min())
    edits = [box(x + 4, y - 3, z + 4, (8, 3, 8), "air"), box(x + 8, y + 3, z + 8, block="molten"), SHELF]
    assert fluids.edit(island_copy, edits).at_rest
    assert check_world(island_copy.path) == []


def test_an_edit_exempts_only_its_own_columns_from_the_check(island_copy):
    folder, (x, _, z) = island_copy.path, dry_column(island_copy)
    fluids.edit(folder, [box(x, SKY + 1, z), box(x, SKY + 2, z, block="molten")], ticks=0)
    manifest = read_manifest(folder)
    pair = np.zeros((2, 32, 32, 32), np.uint8)
    pair[0, 0, z % 32, (x + 1) % 32] = island_copy.palette.index("stone")
    regions = [
        rewrite_region(folder, region, [([(SKY // 32, z // 32, x // 32)], pair)])
        if (region.x, region.z) == (x - x % 256, z - z % 256)
        else region
        for region in manifest.regions
    ]
    publish(folder, manifest.model_copy(update={"regions": tuple(regions)}))
    assert sorted(line.partition(":")[0] for line in check_world(folder)) == [
        "a column of water_kind 4 holds no fluid",
        "height does not follow the edited voxels",
        "the voxel ground does not follow height",
    ]


def test_a_world_at_rest_is_left_as_it_is(island_copy):
    files = sorted(island_copy.path.rglob("*"))
    assert worldbake("settle", island_copy.path).stdout == "Already at rest.\n"
    assert fluids.edit(island_copy, [box(1, SKY, 1, block="air")]).revision == island_copy.revision
    assert fluids.edit(island_copy, [box(1, SKY, 1, block="water", level=3)]).chunks == (), "it retracts at once"
    assert sorted(island_copy.path.rglob("*")) == files


def test_settle_finds_what_another_program_left_restless(island_copy):
    folder, manifest = island_copy.path, island_copy.manifest
    pair = np.zeros((2, 32, 32, 32), np.uint8)
    pair[:, 5, 5, 5] = island_copy.palette.index("water"), 4
    region = rewrite_region(folder, manifest.regions[0], [([(SKY // 32, 0, 0)], pair)])
    publish(folder, manifest.model_copy(update={"regions": (region, *manifest.regions[1:])}))
    assert any(line.startswith("water is not at rest") for line in check_world(folder))
    assert fluids.settle(folder).voxels == 1


def test_passes_with_a_budget_add_up_to_one_without(island_copy):
    folder = island_copy.path
    edits = [SHELF, box(251, SKY + 1, 254, block="water"), box(260, SKY + 1, 256, block="molten")]
    whole = fluids.Simulator(island_copy, *AROUND)
    whole.edit(edits)
    whole.settle()
    done, passes = fluids.edit(folder, edits, ticks=25), 1
    assert (done.at_rest, done.ticks) == (False, 25)
    assert len(read_journal(folder, read_manifest(folder))) == done.pending > 0
    assert check_world(folder) == [], "what is restless is in the journal"
    while not fluids.settle(folder, ticks=25).at_rest:
        passes += 1
    assert passes > 2 and same(voxels(folder), whole.read())
    assert read_manifest(folder).journal is None


KILLED = """
import os, signal, sys
from worldbake import fluids, open_world
simulator = fluids.Simulator(open_world(sys.argv[1]), 224, 224, 64, 64)
simulator.edit([dict(x=254, y=225, z=246, block="acid"), dict(x=257, y=225, z=264, block="brine")])
for _ in range(25):
    simulator.tick()
assert not simulator.save().at_rest
simulator.settle()
os.kill(os.getpid(), signal.SIGKILL)
"""


def test_two_streams_resume_after_a_kill_and_retract(tmp_path):
    declared = {"acid": {"flow": {"max_loss": 6}}, "brine": {"flow": {"interval": 20, "max_loss": 5}}}
    recipe = {"size": 288, "region_size": 256, "fluids": {"definitions": declared}}
    fluids.edit(bake(recipe, tmp_path), [SHELF])
    dry = voxels(tmp_path)
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path], check=False).returncode == -9

    # The host that reopens it lists the fluids the other way round.
    document = json.loads((tmp_path / "world.json").read_text())
    document["fluids"]["definitions"] = dict(reversed(document["fluids"]["definitions"].items()))
    (tmp_path / "world.json").write_text(json.dumps(document))
    world = open_world(tmp_path)
    assert fluids.catalogue(world).fingerprint == fluids.make_catalogue(dict(reversed(declared.items()))).fingerprint
    expected = saved = tuple(values[SKY:] for values in voxels(tmp_path))
    for name, max_loss in (("acid", 6), ("brine", 5)):
        expected = dense_rest(*expected, world.palette.index(name), 1, max_loss)
    assert not same(saved, expected)

    def resume(world, sides):
        simulator = fluids.Simulator(world, *AROUND, loaded=False)
        assert simulator.clock == 0 and not simulator.busy
        for cx in sides:
            assert not simulator.at_rest
            for cy, cz in itertools.product(range(8), (7, 8)):
                simulator.load(cx, cy, cz)
            finish(simulator, simulator.tick)
        assert simulator.save().at_rest
        return simulator

    simulator = resume(world, (7, 8))
    assert same((values[SKY:] for values in voxels(tmp_path)), expected)
    simulator.edit([{"x": 240, "y": SKY + 1, "z": 240, "size": (32, 1, 32), "remove_sources": True}])
    simulator.save()
    resume(open_world(tmp_path), (8, 7))
    assert same(voxels(tmp_path), dry)


def test_a_failed_save_advances_neither_chunks_nor_journal(island_copy):
    folder = island_copy.path
    fluids.edit(folder, [SHELF, box(254, SKY + 1, 254, block="water")], ticks=10)
    before, state = (folder / "world.json").read_bytes(), voxels(folder)
    simulator = fluids.Simulator(open_world(folder), *AROUND)
    simulator.settle(20)
    for name in ("changes", "history", "revisions"):  # at the journal, after the regions, and last of all
        (folder / name).rename(folder / "aside")
        (folder / name).touch()
        with pytest.raises(StoreError, match="cannot be written"):
            simulator.save()
        (folder / name).unlink()
        (folder / "aside").rename(folder / name)
        assert (folder / "world.json").read_bytes() == before and same(voxels(folder), state)
    assert not simulator.save().at_rest and same(voxels(folder), simulator.read())


def test_a_simulator_keeps_the_journal_outside_its_window_and_never_saves_over_a_newer_revision(island_copy):
    fluids.edit(island_copy, [SHELF, box(254, SKY + 1, 254, block="water")], ticks=10)
    elsewhere, stale = (fluids.Simulator(open_world(island_copy.path), 0, 0, 32, 32) for _ in range(2))
    elsewhere.set(3, SKY, 3, "stone")
    assert not elsewhere.save().at_rest
    with pytest.raises(StoreError, match="Open the world again"):
        stale.save()
    assert fluids.settle(island_copy).voxels == 113 - 5


def test_the_log_and_the_files_stay_small_and_a_rebake_asks_first(island_copy):
    folder, sizes = island_copy.path, []
    for step in range(12):
        noise = np.random.default_rng(step).integers(0, 256, (60, 2)).tolist()
        fluids.edit(folder, [box(x, SKY + step, z, block="stone") for x, z in noise])
        manifest = read_manifest(folder)
        sizes.append((folder / manifest.regions[0].file).stat().st_size)
    assert [(entry["kind"], entry["passes"], entry["edits"]) for entry in manifest.log] == [("edit", 12, 720)]
    assert sizes[-1] < 1.5 * sizes[0]
    prune(folder, 1)
    assert [len(list((folder / place).iterdir())) for place in ("revisions", "history")] == [2, 1], (
        "one has a reader lease"
    )
    with pytest.raises(InputError, match=r"has 720 edits since its bake.*--keep-changes.*--discard-changes"):
        bake("island", folder, overrides=SMALL)
    assert_same_world(bake("island", folder, overrides=SMALL, discard_changes=True), island_copy)


def test_edits_between_spells_of_weather_share_one_entry():
    log = ()
    for _ in range(3):
        log = count_entry(log, [{"edits": [SHELF]}])
        log += () if log[-1]["kind"] == "weather" else ({"kind": "weather"},)
    assert [(entry["kind"], entry.get("passes")) for entry in log] == [("edit", 3), ("weather", None)]


def test_a_rebuilt_region_file_holds_the_same_world(island_copy, monkeypatch):
    x, y, z = dry_column(island_copy)
    monkeypatch.setattr("worldbake_pipeline.store.format.region_files.MAX_SLACK", 0)
    assert fluids.edit(island_copy, [box(x, y, z, block="molten")]).spilled
    assert fluids.Queries(open_world(island_copy.path)).block(x, y, z) == "molten"
    assert check_world(island_copy.path) == []


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (box(1, 1, 1, block="watr"), "edits: 1: block: watr is not in the palette. Did you mean water?"),
        (box(1, 1, 1, level=3), "edits: 1: level: only a fluid has one"),
        (box(1, 1, 1, block="water", level=9), "edits: 1: level: should be less than or equal to 8"),
        (box(700, 1, 1, (2, 1, 1)), "edits: 1: x: reaches 701, and the world ends at 700"),
        (box(1, -1, 1), "edits: 1: y: should be greater than or equal to 0"),
        (box(0, 0, 0, (256, 256, 256)), "more than the limit"),
        ({"x": 1, "y": 1, "z": 1}, "needs either block or remove_sources"),
        (box(1, 1, 1, colour="red"), "edits: 1: colour: unknown field"),
    ],
)
def test_a_bad_edit_is_named_and_none_is_made(island_copy, edit, message):
    with pytest.raises(InputError) as refusal:
        fluids.edit(island_copy, [SHELF, edit])
    assert message in str(refusal.value)
    assert open_world(island_copy.path).revision == island_copy.revision


def test_the_command_line(island_copy, tmp_path):
    folder = island_copy.path
    (tmp_path / "shelf.json").write_text(json.dumps({"edits": [SHELF]}), encoding="utf-16")
    edit = "254,225,254=water", "244,225,244..243,225,244=molten:4"
    assert (
        "Not at rest after 10 ticks"
        in worldbake("edit", folder, *edit, "--file", tmp_path / "shelf.json", "--ticks", 10).stdout
    )
    assert voxels(folder)[1][SKY + 1, 20, 18:22].tolist() == [0, 4, 4, 0]
    done = json.loads(worldbake("edit", folder, "--remove-sources", "254,225,254", "--json").stdout)
    assert done["at_rest"] and [7, 7, 7] in done["chunks"] and not voxels(folder)[1][SKY:].any()
    refused = worldbake("edit", folder, "1,2=stone")
    assert refused.returncode == 2 and "1,2=stone: expected X,Y,Z" in refused.stderr
