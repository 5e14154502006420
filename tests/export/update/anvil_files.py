"""Reading and playing a Minecraft world with other people's code: nbtlib, and PrismarineJS."""

import functools
import io
import json
import zlib

import nbtlib
import numpy as np

from tests.export.reading import run_node
from tests.export.update.updates import chunks

LOW, HIGH = 32, 112  # the game's y of a box
NAMES = {}
PLAY = """
const { Anvil } = require("prismarine-provider-anvil"), nbt = require("prismarine-nbt");
const blocks = require("minecraft-data")("1.20.4").blocksByName;
const [folder, text] = process.argv.slice(1);
(async () => {
  const regions = new (Anvil("1.20.4"))(`${folder}/region`), loaded = new Map();
  for (const [[y0, y1], [z0, z1], [x0, x1], name] of JSON.parse(text))
    for (let x = x0; x < x1; x++) for (let z = z0; z < z1; z++) for (let y = y0; y < y1; y++) {
      const key = `${x >> 4},${z >> 4}`, at = { x: x & 15, y, z: z & 15 };
      if (!loaded.has(key)) loaded.set(key, await regions.load(x >> 4, z >> 4));
      loaded.get(key).setBlockStateId(at, blocks[name].defaultState);
      if (name != "chest") continue;
      const Items = nbt.list(nbt.comp(Array.from({ length: 27 }, (_, slot) => (
        { Slot: nbt.byte(slot), id: nbt.string("minecraft:diamond"), Count: nbt.byte(slot + 1) }))));
      const place = { x: nbt.int(x), y: nbt.int(y), z: nbt.int(z) };
      loaded.get(key).setBlockEntity(at, { id: nbt.string("minecraft:chest"), ...place, Items });
    }
  for (const [key, chunk] of loaded) await regions.save(...key.split(",").map(Number), chunk);
  await regions.close();
  console.log(loaded.size);
})();
"""


def block(name):
    return NAMES.setdefault(name.removeprefix("minecraft:"), len(NAMES))


def play(folder, fills):
    """Fill parts of a box, each given as slices and a block's name."""
    spans = [
        [[int(y.start) + LOW, int(y.stop) + LOW], *([int(s.start), int(s.stop)] for s in (z, x)), name]
        for (y, z, x), name in fills
    ]
    run_node("prismarine-provider-anvil", PLAY, folder, json.dumps(spans))


def load(record):
    return nbtlib.File.parse(io.BytesIO(zlib.decompress(record[1:])))


def nbt_bytes(root):
    nbtlib.File(root).write(buffer := io.BytesIO())
    return buffer.getvalue()


def roots(folder):
    """Each chunk's NBT, by its xPos and zPos."""
    return {(int(root["xPos"]), int(root["zPos"])): root for root in map(load, chunks(folder).values())}


def write_region(path, records):
    """`records` is by a chunk's xPos and zPos."""
    header, body = bytearray(8192), b""
    for (x, z), record in records.items():
        data, at = len(record).to_bytes(4) + record, 4 * (z % 32 * 32 + x % 32)
        data += bytes(-len(data) % 4096)
        header[at : at + 4], body = (2 + len(body) // 4096).to_bytes(3) + bytes([len(data) // 4096]), body + data
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(header + body)


def _name(entry):
    return str(entry if isinstance(entry, str) else entry.get("Name") or entry.get("id") or entry[""])


@functools.cache
def _column(record):
    root, column = load(record), np.full((HIGH - LOW, 16, 16), block("void"), np.uint16)
    for section in (section for section in root["sections"] if LOW <= 16 * int(section["Y"]) < HIGH):
        states, y = section["block_states"], 16 * int(section["Y"]) - LOW
        table = np.array([block(_name(entry)) for entry in states["palette"]])
        bits = max((len(table) - 1).bit_length(), 4)
        words = np.array(states["data"] if len(table) > 1 else [0] * 256, np.int64)
        slots = (words[:, None] >> np.arange(64 // bits) * bits & (1 << bits) - 1).reshape(-1)[:4096]
        column[y : y + 16] = table[slots].reshape(16, 16, 16)
    return 16 * int(root["xPos"]), 16 * int(root["zPos"]), column


def read_box(folder, size=(224, 192)):
    """[y, z, x] of each block's number, whatever its properties. A missing chunk is `void`."""
    box = np.full((HIGH - LOW, size[1], size[0]), block("void"), np.uint16)
    for x, z, column in map(_column, chunks(folder).values()):
        box[:, z : z + 16, x : x + 16] = column
    return box


def ground(box):
    solid = [block(name) for name in ("stone", "dirt", "grass_block", "podzol", "sand", "gravel", "mud", "clay")]
    return len(box) - 1 - np.isin(box[::-1], solid).argmax(axis=0)
