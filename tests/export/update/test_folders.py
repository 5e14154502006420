"""What holds for both games' folders: kills, full disks, backups, growth, refusals and recipes."""

import itertools
import os
import resource
import shutil
import sqlite3
import sys
import zlib

import numpy as np
import pytest

from tests.export.update.anvil_files import LOW, block, play, read_box, write_region
from tests.export.update.conftest import NEW_ROAD, OLD_ROAD, recipe
from tests.export.update.updates import chunks, contents, sql, update
from tests.support import worldbake
from worldbake import InputError, StoreError, bake, export, fluids, grow
from worldbake_pipeline.export.common.archive import stream_zip
from worldbake_pipeline.export.common.sidecar import read_sidecar
from worldbake_pipeline.export.luanti.played.played_blocks import parse, serialise
from worldbake_pipeline.export.update.journal import KEPT_BACKUPS
from worldbake_pipeline.store.history.compaction import publish_commit, publish_compacted
from worldbake_pipeline.store.history.pruning import prune

pytestmark = pytest.mark.slow

both = pytest.mark.parametrize("host", ["luanti", "minecraft"])
WINDOW = (64, 56, 32, 56)  # both roads cross it
KILLED = 9


def blocks(folder):
    """As `chunks`, whatever the compressor did."""
    is_luanti = (folder / "map.sqlite").exists()
    found = chunks(folder)
    plain = {data: serialise(parse(data)) if is_luanti else zlib.decompress(data[1:]) for data in set(found.values())}
    return {place: plain[data] for place, data in found.items()}


@pytest.fixture(scope="module")
def strip(tmp_path_factory):
    """Two revisions that differ on both sides of a border of Minecraft's regions."""
    folder = tmp_path_factory.mktemp("strip") / "world"
    for seed in (1, 2):
        bake("island", folder, overrides={"seed": seed, "size": [1024, 32]}, workers=1).close()
    return folder


def in_child(work):
    """Its exit status: 0, or 1 after one of our own errors."""
    if not (child := os.fork()):
        status = 2
        try:
            work()
            status = 0
        except StoreError:
            status = 1
        finally:
            os._exit(status)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def die_at(step):
    """Exit at once before a rename, or before a commit to the map or the base, counted from the journal's own."""
    steps, connect = itertools.count(), sqlite3.connect

    def tick():
        if next(steps) == step:
            os._exit(KILLED)

    def traced(path, **options):
        database = connect(path, **options)
        if "journal" not in path:
            database.execute("PRAGMA cache_size = 1")  # so that the file is half-written by then
            database.set_trace_callback(lambda statement: statement == "COMMIT" and tick())
        return database

    sqlite3.connect = traced
    sys.addaudithook(lambda event, names: event == "os.rename" and names[0] != names[1] and tick())


@both
@pytest.mark.filterwarnings("ignore:This process.*is multi-threaded")
def test_an_update_survives_a_kill_at_any_step_and_a_full_disk(strip, tmp_path, host):
    options = {"window": (496, 0, 32, 32)}
    start, end = (export(strip, host, tmp_path / str(number), revision=number, **options) for number in (1, 2))
    old, new = blocks(start), blocks(end)

    def attempt(prepare):
        out = shutil.copytree(start, tmp_path / "world")
        status = in_child(lambda: (prepare(), update(strip, host, out, **options)))
        assert all(data in (old.get(place), new.get(place)) for place, data in blocks(out).items())
        # Were the base out of step with the map, it would find builds in one revision or the other.
        report = update(strip, host, out, revision=(revision := next(revisions)), reset=True, **options)
        assert not report.builds and blocks(out) == (old, new)[revision - 1]
        assert not list(out.glob(".worldbake-update")) and read_sidecar(out)["revision"] == revision
        shutil.rmtree(out)
        return status

    revisions, kills = itertools.cycle((2, 1)), 0
    while (status := attempt(lambda: die_at(kills))) == KILLED:  # noqa: B023
        kills += 1
    assert status == 0 and kills >= 6
    largest = max(path.stat().st_size for path in start.rglob("*") if path.is_file())
    for limit in (4096, largest // 2, largest - 4096):
        assert attempt(lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))) == 1  # noqa: B023


@pytest.mark.filterwarnings("ignore:This process.*is multi-threaded")
def test_what_is_built_after_a_kill_stays(strip, tmp_path):
    """The kill comes between the two regions, so each has another revision when the game is played."""
    options = {"window": (496, 0, 32, 32)}
    out, other = (export(strip, "minecraft", tmp_path / str(n), revision=n, **options) for n in (1, 2))
    old, new = blocks(out), blocks(other)
    assert in_child(lambda: (die_at(3), update(strip, "minecraft", out, **options))) == KILLED
    assert all(data == (new if name == "r.0.0.mca" else old)[name, slot] for (name, slot), data in blocks(out).items())
    play(out, [(towers := np.s_[60:64, 14:16, 510:514], "stone")])
    report = update(strip, "minecraft", out, **options)
    assert [(build.built, build.dug) for build in report.builds] == [(16, 0)], "only the second region is due"
    assert (read_box(out, (528, 32))[towers] == block("stone")).all()


@both
def test_an_update_needs_no_earlier_revision_and_can_be_undone(tmp_path, host):
    keys, out = {"size": [96, 128], "seed": 3}, tmp_path / "out"
    with bake("island", tmp_path / "world", overrides=keys) as world:
        first = chunks(export(world, host, out))
    (out / "players.txt").write_text("played")
    with bake("island", tmp_path / "world", overrides=keys | {"seed": 4}) as world:
        prune(world.path, keep=1)
        assert update(world, host, out).changed and blocks(out) == blocks(export(world, host, tmp_path / "fresh"))
        with pytest.raises(InputError, match="as in a world that has been played"):
            export(world, host, out)
        undone = update(world, host, out, undo=True)
        assert chunks(out) == first and (undone.revision, read_sidecar(out)["revision"]) == (1, 1)
        with pytest.raises(InputError, match="no update to undo"):
            update(world, host, out, undo=True)
        assert not update(world, host, out).builds and blocks(out) == blocks(tmp_path / "fresh")
        if host == "luanti":
            sql(out / "map.sqlite", "UPDATE blocks SET data = x'1d00'")
        else:
            write_region(out / "region" / "r.0.0.mca", {(0, 0): b"\2played"})
        with pytest.raises(InputError, match=r"has been played since.*--update --revision 1"):
            update(world, host, out, undo=True)
        played = set(chunks(out).values())
        backup = out / update(world, host, out, undo=True, discard_changes=True).backup
        assert played <= {old for (old,) in sql(backup, "SELECT old FROM map")}
        assert chunks(out).items() & first.items()


@both
def test_a_grown_world_is_updated_to_what_an_export_of_it_gives(tmp_path, host):
    keys, out = {"seed": 3, "size": [600, 96], "region_size": 256}, tmp_path / "out"
    with bake("island", tmp_path / "world", overrides=keys, area=(300, 0, 8, 8)) as world:
        origin = read_sidecar(export(world, host, out))["origin"]
    assert host == "luanti" or len(chunks(out)) == 16 * 6
    with grow(tmp_path / "world", (520, 0, 8, 8)) as world:
        assert update(world, host, out).added
        fresh = export(world, host, tmp_path / "fresh")
        assert blocks(out) == blocks(fresh) and read_sidecar(out)["origin"] == read_sidecar(fresh)["origin"] == origin
        with pytest.raises(InputError, match=r"lacks land.*--area 512,0,88,96"):
            update(world, host, out, revision=1)
    if host == "luanti":
        surfaces = [(folder / "worldmods/worldbake/surface.bin").read_bytes() for folder in (out, fresh)]
        assert len({frozenset(data[at : at + 2004] for at in range(0, len(data), 2004)) for data in surfaces}) == 1


@pytest.mark.parametrize("publish", [publish_commit, publish_compacted])
def test_an_edit_arrives_whether_or_not_it_is_in_a_region_file_yet(valley, tmp_path, monkeypatch, publish):
    world = shutil.copytree(valley.path, tmp_path / "world")
    out = export(world, "minecraft", tmp_path / "out", window=WINDOW)
    monkeypatch.setattr("worldbake_pipeline.edits.passes.publish_compacted", publish)
    fluids.edit(world, [{"x": 70, "y": 90, "z": 60, "block": "stone"}])
    assert update(world, "minecraft", out, window=WINDOW).changed == 1
    assert read_box(out)[90 + 16 - LOW, 60, 70] == block("stone")


def test_a_lower_world_leaves_nothing_of_a_taller_one(tmp_path):
    peak = {"kind": "peak", "at": [32, 32], "radius": 30, "height": 250}
    with bake({"size": 64, "voxels": {"height": 384}, "features": [peak]}, tmp_path / "world") as world:
        tall = len(chunks(out := export(world, "luanti", tmp_path / "out")))
    with bake({"size": 64, "voxels": {"height": 64}}, tmp_path / "world") as world:
        assert update(world, "luanti", out).removed >= 3 * 125
        assert blocks(out) == blocks(export(world, "luanti", tmp_path / "fresh")) and len(chunks(out)) < tall


def test_unreadable_mapblocks_are_left_alone(valley, tmp_path):
    out = export(valley, "luanti", tmp_path / "out", revision=1, window=WINDOW)
    before = chunks(out)
    keys = sorted(before, key=lambda key: len(before[key]))[-4:]
    damaged = b"\x1e" + before[keys[0]][1:], before[keys[1]][:-20], b"", before[keys[3]][:1] + b"not zstd"
    for key, data in zip(keys, damaged, strict=True):
        sql(out / "map.sqlite", "UPDATE blocks SET data = ? WHERE pos = ?", data, key)
    report = update(valley, "luanti", out, revision=3, window=WINDOW)
    assert len(report.unreadable) == 4 and report.changed and tuple(map(chunks(out).get, keys)) == damaged


def test_what_cannot_be_merged_is_refused_and_nothing_changes(valley, tmp_path):
    out = export(valley, "luanti", tmp_path / "out", revision=1, window=WINDOW, mapping={"stone": "default:brick"})
    before = contents(out)
    with bake("island", tmp_path / "higher", overrides={"size": 128, "sea_level": 60}) as higher:
        for world, host, folder, options, message in (
            (valley, "luanti", out, {"window": (0, 0, 80, 80)}, "cannot take land away.*--window 0,0,96,112"),
            (higher, "luanti", out, {}, "bake with sea_level=46"),
            (valley, "luanti", out, {"endless": True}, "endless: .* cannot change that"),
            (valley, "luanti", out, {"mapping": "voxelibre"}, "mapping: is for the game"),
            (valley, "minecraft", out, {}, "is an export for luanti"),
            (valley, "gltf", out, {}, "update: applies to luanti, minecraft"),
            (valley, "luanti", tmp_path / "typo", {}, "is not an export"),
            (valley, "luanti", out, {"update": False, "reset": True}, "add --update"),
            (valley, "luanti", out, {"discard_changes": True}, "leave out --discard-changes"),
        ):
            with pytest.raises(InputError, match=message):
                update(world, host, folder, **options)
    assert contents(out) == before
    update(valley, "luanti", out, revision=2, window=WINDOW)
    fresh = export(valley, "luanti", tmp_path / "fresh", revision=2, window=WINDOW, mapping={"stone": "default:brick"})
    assert blocks(out) == blocks(fresh), "it keeps the mapping"
    (out / "world.mt").write_text("backend = postgresql\n")
    with pytest.raises(InputError, match="--migrate sqlite3"):
        update(valley, "luanti", out)


def test_a_lost_base_is_made_again_while_its_revision_is_kept(valley, tmp_path):
    out = export(valley, "luanti", tmp_path / "out", revision=1, window=WINDOW)
    (out / "worldbake-base.sqlite").unlink()
    pruned = shutil.copytree(valley.path, tmp_path / "pruned")
    prune(pruned, keep=1)
    with pytest.raises(InputError, match="needs the revision that it was exported from, 1"):
        update(pruned, "luanti", out, window=WINDOW)
    assert not update(valley, "luanti", out, window=WINDOW).builds
    assert blocks(out) == blocks(export(valley, "luanti", tmp_path / "fresh", window=WINDOW))


def test_a_game_that_ran_meanwhile_stops_the_update(valley, tmp_path):
    out = export(valley, "luanti", tmp_path / "out", revision=1, window=WINDOW)
    before = chunks(out)
    with pytest.raises(InputError, match="was played during the update"):
        update(valley, "luanti", out, window=WINDOW, progress=lambda *_: os.utime(out / "map.sqlite", (1, 1)))
    assert chunks(out) == before


def test_old_backups_go_and_an_unplayed_export_stays_one(strip, tmp_path):
    out = export(strip, "minecraft", tmp_path / "out", revision=1, window=(0, 0, 16, 16))
    for number in range(1, KEPT_BACKUPS + 3):
        update(strip, "minecraft", out, revision=number % 2 + 1, window=(0, 0, 16, 16))
    assert sorted(int(path.stem) for path in (out / "worldbake-backups").iterdir()) == [*range(3, KEPT_BACKUPS + 3)]
    assert b"".join(stream_zip(out, "world")) and export(strip, "minecraft", out, window=(0, 0, 16, 16))


def test_a_recipes_export_updates_and_resets_at_each_bake(tmp_path):
    exports, out = [{"format": "luanti", "update": True, "reset": True, "window": WINDOW}], tmp_path / "exports/luanti"
    bake("island", tmp_path, overrides=recipe(OLD_ROAD, exports=exports)).close()
    (out / "auth.sqlite").write_bytes(b"")
    bake("island", tmp_path, overrides=recipe(NEW_ROAD, exports=exports)).close()
    assert read_sidecar(out)["revision"] == 2 and read_sidecar(out)["update"]["changed"]
    before = chunks(out)
    key = max(before, key=lambda key: len(before[key]))
    ours = parse(before[key])
    mined = ours._replace(names=[name if "water" in name else "air" for name in ours.names])
    sql(out / "map.sqlite", "UPDATE blocks SET data = ? WHERE pos = ?", serialise(mined), key)
    bake("island", tmp_path, overrides=recipe(NEW_ROAD, exports=exports)).close()  # as a schedule would
    now = parse(chunks(out)[key])
    assert [now.names[node] for node in now.nodes.flat] == [ours.names[node] for node in ours.nodes.flat]
    with pytest.raises(InputError, match="reset: is part of an update"):
        bake("island", tmp_path, overrides={"exports": [{"format": "luanti", "reset": True}]})


def test_the_command_line_reports(valley, tmp_path):
    out = export(valley, "minecraft", tmp_path / "out", revision=1)
    command = "export", valley.path, "--format", "minecraft", "--out", out
    result = worldbake(*command, "--update", "--reset", "--dry-run", "--revision", 2)
    assert result.returncode == 0 and all(text in result.stdout for text in ("1 to 2", " changed, 0 added", "dry run"))
