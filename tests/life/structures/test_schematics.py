"""The readers of schematics: what other libraries wrote, files that are damaged, and files that are too large."""

import gzip
import io
import os
import struct
import zlib

import nbtlib
import numpy as np
import pytest
from nbtlib import Byte, ByteArray, Compound, Int, List, Short, String

from tests.life.structures.samples import CHEST, SIZE, WRITTEN, sample
from worldbake import InputError
from worldbake_pipeline.base.errors import Unreadable
from worldbake_pipeline.life.structures.schematics.readers import parse_schematic, read_schematic
from worldbake_pipeline.life.structures.stand_ins import stand_in

ROUNDS = int(os.environ.get("WORLDBAKE_FUZZ_ROUNDS", "150"))
MINECRAFT = ("version_2.schem", "version_3.schem", "backward.litematic", "structure.nbt")


def blocks_of(blueprint):
    palette, found = blueprint.palette, np.argwhere(~blueprint.where("", "air")).tolist()
    return {(x, y, z): palette[blueprint.cells[y, z, x]] for y, z, x in found}


def nbt_bytes(**root):
    nbtlib.File(root).write(buffer := io.BytesIO())
    return buffer.getvalue()


def sponge(size=(1, 1, 1), data=(0,), name="minecraft:stone", **more):
    sides = dict(zip(("Width", "Height", "Length"), map(Short, size), strict=True))
    return nbt_bytes(Version=Int(2), **sides, Palette=Compound({name: Int(0)}), BlockData=ByteArray(data), **more)


def mts(size, names, ids, chances, param2, layers=None):
    table = b"".join(struct.pack(">H", len(name)) + name.encode() for name in names)
    nodes = np.array(ids, ">u2").tobytes() + bytes(chances) + bytes(param2)
    head = struct.pack(">4sHHHH", b"MTSM", 4, *size) + bytes(layers or [127] * size[1])
    return head + struct.pack(">H", len(names)) + table + zlib.compress(nodes)


def vox(*chunks):
    body = b"".join(struct.pack("<4sII", kind, len(data), 0) + data for kind, data in chunks)
    return struct.pack("<4si4sII", b"VOX ", 200, b"MAIN", 0, len(body)) + body


def attributes(**pairs):
    texts = [text.encode() for pair in pairs.items() for text in pair]
    return struct.pack("<I", len(pairs)) + b"".join(struct.pack("<I", len(text)) + text for text in texts)


def transform(number, child, **frame):
    return b"nTRN", struct.pack("<i", number) + attributes() + struct.pack("<4i", child, -1, 0, 1) + attributes(**frame)


def group(number, *children):
    return b"nGRP", struct.pack("<i", number) + attributes() + struct.pack(
        f"<I{len(children)}i", len(children), *children
    )


# A bar along x, in colours 1 to 3. The scene has it once as it is, and once turned to run north, 5 further up.
BAR = (b"SIZE", struct.pack("<3i", 3, 1, 1)), (b"XYZI", struct.pack("<I12B", 3, 0, 0, 0, 1, 1, 0, 0, 2, 2, 0, 0, 3))
SHAPE = b"nSHP", struct.pack("<i", 4) + attributes() + struct.pack("<ii", 1, 0) + attributes()
SCENE = vox(*BAR, transform(0, 1), group(1, 2, 3), transform(2, 4), transform(3, 4, _t="0 0 5", _r="17"), SHAPE)
TREE = mts(
    (1, 3, 2), ["air", "default:tree", "a:leaves"], [1, 1, 2, 0, 0, 2], [255, 127, 60, 0, 127, 127], [0, 12, 0, 0, 0, 1]
)


@pytest.mark.parametrize("name", MINECRAFT)
def test_other_libraries_files_give_the_same_blocks_in_every_turn(name):
    blueprint = read_schematic(WRITTEN / name).blueprint
    assert blueprint.size == SIZE and blueprint[0, 2, 0] == "air"
    for quarters in range(4):
        assert blocks_of(blueprint.turned(90 * quarters)) == sample(quarters)
    if name.endswith(".schem"):
        assert [marker[:4] for marker in blueprint.markers] == [("nbt", *CHEST)]


def test_magicavoxel_has_z_up_and_y_north():
    found = {place: stand_in(text) for place, text in blocks_of(read_schematic(WRITTEN / "post.vox").blueprint).items()}
    post, arm = {(0, y, 1): "red_wool" for y in range(4)}, {(1, 3, 1): "blue_wool", (2, 3, 1): "blue_wool"}
    assert found == post | arm | {(0, 0, 0): "white_wool"}


def test_a_scene_moves_and_turns_its_models():
    found, colours = blocks_of(parse_schematic(SCENE).blueprint), ("#ffffff", "#ffffcc", "#ffff99")
    assert [found[x, 0, 1] for x in range(3)] == [found[0, 5, z] for z in (2, 1, 0)] == list(colours) and len(
        found
    ) == 6


def test_luantis_z_runs_north_and_a_chance_of_nothing_leaves_the_world_alone():
    blueprint, chances, layers = parse_schematic(TREE)
    assert [blueprint[0, y, 1] for y in range(3)] == ["default:tree[facedir=0]", "default:tree[facedir=12]", "a:leaves"]
    assert [blueprint[0, y, 0] for y in range(3)] == [None, "air", "a:leaves[param2=1]"]
    assert chances[:, 1, 0].tolist() == [127, 127, 60] and layers is None


@pytest.mark.parametrize(
    ("native", "ours"),
    [
        (
            "minecraft:dark_oak_stairs[facing=east,half=top,shape=straight]",
            "stairs[material=pine,facing=east,half=top]",
        ),
        (
            "minecraft:brick_stairs[facing=west,shape=outer_right]",
            "corner_stairs[material=brick,facing=north,shape=outer_left]",
        ),
        ("minecraft:spruce_slab[type=double]", "planks[material=pine]"),
        ("minecraft:sea_lantern", "lamp"),
        ("minecraft:stripped_birch_log[axis=z]", "birch_log[axis=z]"),
        ("minecraft:lime_concrete", "wool[colour=green]"),
        ("minecraft:oak_button[face=wall]", "air"),
        ("minecraft:water[level=3]", "air"),
        ("stairs:stair_aspen_wood[facedir=23]", "stairs[material=birch,facing=east,half=top]"),
        ("default:torch_wall[wallmounted=4]", "torch[facing=south]"),
        ("default:chest[facedir=1]", "chest[facing=west]"),
        ("default:pine_wood[facedir=0]", "planks[material=pine]"),
        ("somebody:thing", "stone"),
    ],
)
def test_a_stand_in_keeps_the_shape_material_and_facing(native, ours):
    assert stand_in(native) == ours


ENDLESS_LIST = (
    nbt_bytes(size=List[Int]([1, 1, 1]))[:-1] + b"\x09\0\x07palette\x0a" + struct.pack(">i", 1 << 20) + bytes(1 << 20)
)
REFUSED = {
    "it is empty": b"",
    "not in Sponge's": b"PK\3\4",
    "40,000 × 1 × 1 blocks, over the limit": sponge((-25_536, 1, 1)),
    "512 × 512 × 512 blocks, over the limit": mts((512, 512, 512), ["air"], [], [], []),
    "0 × 1 × 1 blocks, which is empty": sponge((0, 1, 1)),
    "lists 1 blocks, and its size needs 8": sponge((2, 2, 2)),
    "not in its palette": sponge(data=[5]),
    "is not the name of a block": sponge(name='minecraft:a"); os.exit() --'),
    "cut short": gzip.compress(sponge())[:-9],
    "unpacks to more than 4 bytes": mts((1, 1, 1), ["air"], [0] * 9999, [], []),
    "more than the limit of 16,384 parts": ENDLESS_LIST + b"\x09\0\x06blocks" + bytes(6),
    "NBT is damaged": b"\x0a\0\0" * 10_000 + bytes(10_000),
    "before Minecraft 1.13": nbt_bytes(Materials=String("Alpha"), Width=Short(1)),
    "holds no schematic": nbt_bytes(Data=Compound(hardcore=Byte(0))),
    "holds no block": sponge(name="minecraft:structure_void"),
    "scene is damaged": vox(*BAR, transform(0, 1), group(1, 0)),
    "more than 4,096 parts": vox(*BAR, *(group(number, number + 1, number + 1) for number in range(40)), group(40)),
    "1,000,003 × 1 × 1": vox(*BAR, group(0, 2, 4), transform(2, 4, _t="1000000 0 0"), SHAPE),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(cause, tmp_path):
    (path := tmp_path / "inn.schem").write_bytes(REFUSED[cause])
    with pytest.raises(InputError, match=f"inn.schem: cannot be read as a schematic: .*{cause}"):
        read_schematic(path)


def test_a_bomb_is_not_unpacked_past_the_limit():
    stream = zlib.compressobj(1, wbits=31)
    start = stream.compress(b"\x0a\0\0") + stream.flush(zlib.Z_FULL_FLUSH)
    megabyte = stream.compress(bytes(1 << 20)) + stream.flush(zlib.Z_FULL_FLUSH)
    with pytest.raises(Unreadable, match="unpacks to more than 67,108,864 bytes"):
        parse_schematic(start + megabyte * 4096)


def damaged(data, random):
    data, at = bytearray(data), int(random.integers(len(data)) * random.choice([1, 1, 0.05]))
    extreme = [b"\xff\xff\xff\xff", b"\x7f\xff\xff\xff", b"\x80\0\0\0", bytes(4), bytes([random.integers(13)])]
    new = [random.bytes(random.integers(1, 5)), extreme[random.integers(5)], b""][random.integers(3)]
    data[at : at + (len(new) if new else random.choice([1, 7, len(data)]))] = new
    return bytes(data)


@pytest.mark.parametrize("name", [*MINECRAFT, "post.vox", "scene", "tree"])
def test_a_damaged_file_is_read_or_refused_and_nothing_else(name):
    data = {"scene": SCENE, "tree": TREE}.get(name) or (WRITTEN / name).read_bytes()
    plain, random, refused = gzip.decompress(data) if name in MINECRAFT else data, np.random.default_rng(7), 0
    for number in range(ROUNDS):
        try:
            blueprint = parse_schematic(damaged(plain if number % 8 else data, random)).blueprint
        except Unreadable:
            refused += 1
        else:
            assert all(map(stand_in, (text for text in blueprint.turned(90).palette if text not in ("", "air"))))
    assert 0 < refused < ROUNDS
