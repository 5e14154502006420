"""Updates of worlds that an independent writer has played. The game itself cannot be run here."""

import gzip
import shutil
import struct
import subprocess
import sys
import zlib

import anvil
import nbtlib
import numpy as np
import pytest
import xxhash
from nbtlib import Compound, Double, Int, List, String

from tests.export.update.anvil_files import LOW, block, ground, load, nbt_bytes, play, read_box, roots, write_region
from tests.export.update.updates import ROUNDS, SEEDS, chunks, dry_pit, update
from worldbake import InputError, bake, export
from worldbake_pipeline.base import nbt
from worldbake_pipeline.export.common.sidecar import read_sidecar
from worldbake_pipeline.export.minecraft.records import record_nbt
from worldbake_pipeline.export.update.host import Unreadable

pytestmark = pytest.mark.slow

JAVA_EMOJI = b"\xed\xa0\xbc\xed\xbf\xa0"


@pytest.fixture(scope="module")
def moved_road(valley, tmp_path_factory):
    return read_box(export(valley, "minecraft", tmp_path_factory.mktemp("fresh") / "world", revision=2))


@pytest.fixture(scope="module")
def village(valley, tmp_path_factory):
    """The first revision with a house, a chest, a tower and a tunnel; their parts of a box; and that box."""
    out = export(valley, "minecraft", tmp_path_factory.mktemp("village") / "world", revision=1)
    tops = ground(read_box(out))
    floor, foot, depth = tops[104, 130] + 1, tops[72, 130] + 1, tops[90:120, 110:112].min() - 8
    fills = [
        (np.s_[floor : floor + 5, 101:108, 127:134], "oak_planks"),
        (np.s_[floor + 1 : floor + 4, 102:107, 128:133], "air"),
        (np.s_[floor + 1 : floor + 2, 103:104, 129:130], "chest"),
        (np.s_[foot : foot + 12, 70:73, 129:132], "stone"),
        (np.s_[depth : depth + 3, 90:120, 110:112], "air"),
    ]
    play(out, fills)
    return out, [part for part, _ in fills], read_box(out)


@pytest.fixture
def played(village, tmp_path):
    return shutil.copytree(village[0], tmp_path / "world")


def assert_merged(out, village, moved_road):
    after, (_, parts, before) = read_box(out), village
    assert all((after[part] == before[part]).all() for part in parts)
    assert (after[:, :, :96] == moved_road[:, :, :96]).all() and (before != moved_road)[:, :, :96].sum() > 500
    [chest] = load(chunks(out)["r.0.0.mca", 6 * 32 + 8])["block_entities"]
    assert [int(item["Count"]) for item in chest["Items"]] == list(range(1, 28))


def test_a_house_a_tower_and_a_tunnel_stay_when_a_road_is_moved(valley, village, played, moved_road):
    report = update(valley, "minecraft", played, revision=2)
    assert_merged(played, village, moved_road)
    assert report.builds[0].conflicts and not report.unreadable
    chunk = anvil.Region.from_file(str(played / "region" / "r.0.0.mca")).get_chunk(8, 6)
    assert chunk.get_block(1, LOW + village[1][2][0].start, 7).id == "chest" and not chunk.data["isLightOn"].value
    assert update(valley, "minecraft", played, revision=2).backup is None
    play(played, [(np.s_[70:71, 103:104, 129:130], "glass")])  # the independent writer reads what we wrote
    assert_merged(played, village, moved_road)


def spills(box):
    """Where a block of water has air beside it or under it."""
    wet, dry = box == block("water"), box == block("air")
    return wet & np.any([np.roll(dry, step, axis) for axis, step in ((0, 1), (1, 1), (1, -1), (2, 1), (2, -1))], axis=0)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_builds_outlast_random_changes(valley, tmp_path, seed):
    random, (first, *later) = np.random.default_rng(seed), np.roll([1, 3, 2], seed)[: 1 + ROUNDS].tolist()
    out, made = export(valley, "minecraft", tmp_path / "world", revision=first), False
    after = read_box(out)
    for revision in later:
        tops, fills = ground(after), []
        for z, x in random.choice(np.argwhere(tops[:-8, :-8] > 26), 10):
            y, (tall, deep, wide) = tops[z, x] + random.integers(-10, 4), random.integers(1, 8, 3)
            name = random.choice(["stone", "oak_planks", "glass", "air", "air", "chest", "oak_log", "torch"])
            fills.append((np.s_[y : y + tall, z : z + deep, x : x + wide], str(name)))
        play(out, fills)
        before = read_box(out)
        dug = np.isin(after, [block(name) for name in ("stone", "dirt", "sand", "grass_block")])
        made = (made & (before == after)) | ((before != after) & ((before != block("air")) | dug))
        update(valley, "minecraft", out, revision=revision)
        after, fresh = read_box(out), read_box(export(valley, "minecraft", tmp_path / "fresh", revision=revision))
        assert made.sum() > 100 and (after[made] == before[made]).all() and (after == fresh).mean() > 0.9
        assert not (spills(after) & ~spills(before) & ~spills(fresh)).any()


def test_a_reset_restores_the_wilderness(valley, village, played):
    play(played, [(dry_pit(village[2] == block("water")), "air")])
    assert update(valley, "minecraft", played, revision=1).changed == 0
    update(valley, "minecraft", played, revision=1, reset=True)
    after, (_, (house, *_, tower, tunnel), before) = read_box(played), village
    assert (after[:, :, :100] == before[:, :, :100]).all() and (after[tunnel] != block("air")).any()
    assert (after[house] == before[house]).all() and (after[tower] == block("stone")).all()


def lz4_stream(data):
    """lz4-java's blocks, whose only matches are runs of zeros."""

    def length(value):
        return bytes([255] * ((value - 15) // 255) + [(value - 15) % 255]) if value >= 15 else b""

    def head(method, stored, part):
        checksum = xxhash.xxh32_intdigest(part, 0x9747B28C) & 0xFFFFFFF if part else 0
        return struct.pack("<8sBIII", b"LZ4Block", method, len(stored), len(part), checksum) + stored

    *runs, last = (part := data[100:]).split(bytes(40))
    packed = b"".join(
        bytes([min(len(text) + 1, 15) << 4 | 15]) + length(len(text) + 1) + text + b"\0\1\0" + length(39 - 4)
        for text in runs
    )
    packed += bytes([min(len(last), 15) << 4]) + length(len(last)) + last
    return head(0x16, data[:100], data[:100]) + head(0x26, packed, part) + head(0x16, b"", b"")


def as_26_3(root):
    root["DataVersion"] = Int(5023)
    for states in (section["block_states"] for section in root["sections"] if "block_states" in section):
        entries = [(entry["Name"], entry.get("Properties")) for entry in states["palette"]]
        mixed = [Compound({"id": name, "properties": more} if more else {"": name}) for name, more in entries]
        is_mixed = any(more for _, more in entries)
        states["palette"] = List[Compound](mixed) if is_mixed else List[String](name for name, _ in entries)
    root["sign"] = String("?" * len(JAVA_EMOJI))
    return nbt_bytes(root).replace(b"?" * len(JAVA_EMOJI), JAVA_EMOJI)


def test_the_newest_layout_entries_and_compressions_are_read(valley, village, played, moved_road):
    packers = {1: gzip.compress, 2: zlib.compress, 3: bytes, 4: lz4_stream}
    found, overworld = roots(played), played / "dimensions" / "minecraft" / "overworld"
    records = {
        (x, z): bytes([kind := (x + z) % 4 + 1]) + packers[kind](as_26_3(root)) for (x, z), root in found.items()
    }
    write_region(overworld / "region" / "r.0.0.mca", records)
    shutil.rmtree(played / "region")
    report = update(valley, "minecraft", played, revision=2)
    assert report.changed and not report.unreadable and not (played / "region").exists()
    unpackers = {1: gzip.decompress, 2: zlib.decompress, 3: bytes, 4: lambda data: record_nbt(b"\4" + data)}
    plain = {(slot % 32, slot // 32): unpackers[data[0]](data[1:]) for (_, slot), data in chunks(played).items()}
    assert all(JAVA_EMOJI in data and b"\0\4Name" not in data for data in plain.values())
    write_region(overworld / "region" / "r.0.0.mca", {at: b"\2" + zlib.compress(data) for at, data in plain.items()})
    assert_merged(played, village, moved_road)


def test_unreadable_chunks_are_left_alone(valley, played):
    found = roots(played)
    found[3, 4]["sections"][8]["block_states"]["palette"][0]["Future"] = String("format")
    found[4, 4]["xPos"] = Int(99)
    records = {at: b"\2" + zlib.compress(nbt_bytes(root)) for at, root in found.items()}
    records |= {(5, 4): records[5, 4][:-30], (3, 6): b"\x82", (4, 6): b"\x7f" + records[4, 6][1:]}
    records[5, 6] = b"\2" + zlib.compress(nbt_bytes(found[5, 6])[:-9])
    write_region(played / "region" / "r.0.0.mca", records)
    report, after = update(valley, "minecraft", played, revision=3), chunks(played)
    damaged = [(x, z) for z in (4, 6) for x in (3, 4, 5)]
    assert sorted((x // 16, z // 16) for x, _, z in (chunk.at for chunk in report.unreadable)) == sorted(damaged)
    assert all(after["r.0.0.mca", 32 * z + x] == records[x, z] for x, z in damaged) and report.changed > 100


def test_damaged_nbt_is_refused_or_split_without_loss(village):
    data, random = zlib.decompress(chunks(village[0])["r.0.0.mca", 6 * 32 + 3][1:]), np.random.default_rng(0)
    assert nbt.root_bytes(nbt.read_root(data)) == data
    refused = 0
    for place in random.integers(3, len(data), 2000):
        with pytest.raises(Unreadable):
            nbt.read_root(data[:place])
        try:
            nbt.read_root(data[:place] + random.bytes(4) + data[place + 4 :])
        except Unreadable:
            refused += 1
    assert refused > 20
    with pytest.raises(Unreadable):
        nbt.read_root(b"\x0a\0\0" + b"\x0a\0\0" * 100_000 + bytes(100_001))


def test_players_and_their_creatures_keep_their_ground(valley, played):
    before = read_box(played)
    tops = ground(before)

    def standing(x, z, **tags):
        return Compound(Pos=List[Double]([x + 0.5, LOW + tops[z, x] + 1, z + 0.5]), **tags)

    (played / "playerdata").mkdir()
    nbtlib.File(standing(60, 104, Dimension=String("minecraft:overworld"))).save(
        played / "playerdata/a.dat", gzipped=True
    )
    herd = [standing(x, 104, id=String("minecraft:cow"), Health=nbtlib.Float(10)) for x in (80, 95)]
    herd[0]["CustomName"] = String("Daisy")
    record = b"\2" + zlib.compress(nbt_bytes(Compound(Entities=List[Compound](herd))))
    write_region(played / "entities" / "r.0.0.mca", {(5, 6): record})
    update(valley, "minecraft", played, revision=3)
    after = read_box(played)
    assert [(after[:, 104, x] == before[:, 104, x]).all() for x in (60, 80, 95)] == [True, True, False]


def test_a_world_whose_lock_is_held_is_refused(valley, played):
    script = (
        "import fcntl, sys; file = open(sys.argv[1], 'w'); fcntl.lockf(file, fcntl.LOCK_EX); print(flush=True); input()"
    )
    command = [sys.executable, "-c", script, played / "session.lock"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as game:
        game.stdout.readline()
        with pytest.raises(InputError, match=r"a running game has session\.lock open"):
            update(valley, "minecraft", played, revision=2)
        game.communicate(b"\n")


@pytest.mark.parametrize("endless", [False, True])
def test_a_window_grows_around_chunks_that_the_game_made(valley, moved_road, tmp_path, endless):
    out = export(valley, "minecraft", tmp_path / "world", revision=2, window=(40, 70, 60, 60), endless=endless)
    records = {(slot % 32, slot // 32): data for (_, slot), data in chunks(out).items()}
    empty = load(records[4, 6])
    for section in empty["sections"]:
        section["block_states"] = Compound(palette=List[Compound]([Compound(Name=String("minecraft:air"))]))
    for x, status in ((9, "minecraft:full"), (11, "minecraft:carvers")):
        empty.update(xPos=Int(x), Status=String(status))
        records[x, 6] = b"\2" + zlib.compress(nbt_bytes(empty))
    write_region(out / "region" / "r.0.0.mca", records)
    play(out, [(tower := np.s_[60:75, 100:102, 150:152], "stone")])
    report, after = update(valley, "minecraft", out, revision=2), read_box(out)
    assert report.left_to_game == 256 * read_sidecar(out)["surroundings"]["endless"] and report.added > 100
    assert (after[tower] == block("stone")).all()
    assert (after[:, :, :120] == moved_road[:, :, :120]).all() and (after[:, :, 184:] == moved_road[:, :, 184:]).all()


def test_a_world_of_the_first_release_is_updated(first_release):
    out, size = first_release / "minecraft", (96, 80)
    floor = ground(read_box(out, size))[40, 48] + 1
    play(out, [(tower := np.s_[floor : floor + 9, 39:42, 47:50], "stone")])
    with pytest.raises(InputError, match="does not look like revision 1"):
        update(bake("island", first_release / "other", overrides={"seed": 5, "size": size}), "minecraft", out)
    with bake("island", first_release / "world", overrides={"seed": 4, "size": size}) as rebaked:
        report = update(rebaked, "minecraft", out)
        fresh = read_box(export(rebaked, "minecraft", first_release / "fresh"), size)
    after = read_box(out, size)
    assert [(build.built, build.dug) for build in report.builds] == [(81, 0)] and (after[tower] == block("stone")).all()
    assert (after[:, :, :20] == fresh[:, :, :20]).all() and not read_sidecar(out)["surroundings"]["endless"]
