"""Minecraft's schematics, which are all NBT: Sponge's versions 1 to 3, Litematica's, and the game's own structures."""

import base64
from collections.abc import Sequence

import numpy as np

from worldbake_pipeline.base import nbt
from worldbake_pipeline.base.errors import Unreadable
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.base.nbt import Fields, Tag
from worldbake_pipeline.life.structures.blueprint import Blueprint, Marker
from worldbake_pipeline.life.structures.schematics.common import (
    MAX_KINDS,
    MAX_VOXELS,
    Schematic,
    checked_shape,
    checked_text,
    indexed_blueprint,
    inflate,
)
from worldbake_pipeline.recipe.block_states import join_block, split_block

MAX_FIELDS, MAX_REGIONS = 256, 256
MAX_BLOCK_ENTITIES, MAX_ENTITY_BYTES = 16_384, 4 << 20
AIRS = ("minecraft:air", "minecraft:cave_air", "minecraft:void_air")


def _fields(tag: Tag) -> Fields:
    return tag.fields(MAX_FIELDS)


def _required(fields: Fields, name: str) -> Tag:
    if name not in fields:
        raise Unreadable(f"it has no tag {name}")
    return fields[name]


def _block(text: str) -> str:
    text = checked_text(text if ":" in text.partition("[")[0] else f"minecraft:{text}")
    name = split_block(text)[0]
    return "air" if name in AIRS else "" if name == "minecraft:structure_void" else text


def _listed_palette(palette: Tag) -> list[str]:
    """One whose entries each have a `Name` and `Properties`."""
    texts = []
    for entry in map(_fields, palette.items(MAX_KINDS)):
        listed = entry["Properties"].fields(16) if "Properties" in entry else Fields()
        texts.append(
            _block(join_block(_required(entry, "Name").text(), {key: tag.text() for key, tag in listed.items()}))
        )
    return texts


def _triple(tag: Tag) -> tuple[int, int, int]:
    """A position or a size, however it is stored."""
    if tag.kind == nbt.COMPOUND:
        numbers = [_required(_fields(tag), axis).integer() for axis in "xyz"]
    else:
        numbers = tag.integers()[:4].tolist()
    if len(numbers) != 3:
        raise Unreadable("a position does not have three numbers")
    return numbers[0], numbers[1], numbers[2]


def _block_entity(fields: Fields, x: int, y: int, z: int) -> Marker:
    """A chest's contents or a sign's text, for Minecraft alone: its NBT without a position, in Base64."""
    kept = {name: tag for name, tag in fields.items() if name not in ("x", "y", "z", "Pos", "Id", "keepPacked")}
    kept |= {"id": fields["Id"]} if "Id" in fields else {}
    return Marker("nbt", x, y, z, base64.b64encode(nbt.compound(kept).payload).decode())


def _varints(data: Array, count: int) -> Array:
    """Numbers of seven bits to a byte, lowest first. No palette needs more than three bytes."""
    is_last = data < 128
    if np.count_nonzero(is_last) != count or not is_last[-1]:
        raise Unreadable(f"it lists {np.count_nonzero(is_last):,} blocks, and its size needs {count:,}")
    values, goes_on = data[is_last].astype(np.int32), np.ones(count, np.bool_)
    for back in range(1, 4 if count < len(data) else 1):
        earlier = np.pad(data, (back, 0))[:-back][is_last]
        goes_on &= earlier >= 128
        values = np.where(goes_on, values << 7 | earlier & 127, values)
    return values


def _sponge(root: Fields) -> Blueprint:
    if (version := root["Version"].integer()) not in (1, 2, 3):
        raise Unreadable(f"it is in version {version} of Sponge's format, and only 1 to 3 are known")
    shape = checked_shape(*(_required(root, side).integer() & 0xFFFF for side in ("Width", "Height", "Length")))
    blocks = _fields(_required(root, "Blocks")) if version == 3 else root
    numbered = {tag.integer(): _block(text) for text, tag in _required(blocks, "Palette").fields(MAX_KINDS).items()}
    indices = _varints(_required(blocks, "Data" if version == 3 else "BlockData").octets(), int(np.prod(shape)))
    if not all(0 <= number < 1 << 21 for number in numbered):
        raise Unreadable("its palette's numbers are out of range")
    rows = np.full(max(numbered, default=0) + 2, -1, np.int32)  # the numbers may have gaps
    rows[list(numbered)] = range(len(numbered))
    markers = []
    for entity in map(_fields, blocks["TileEntities" if version == 1 else "BlockEntities"].items(MAX_BLOCK_ENTITIES)):
        data = Fields({"Id": entity["Id"]} | _fields(entity["Data"])) if version == 3 and "Data" in entity else entity
        markers.append(_block_entity(data, *_triple(_required(entity, "Pos"))))
    return indexed_blueprint(rows.take(indices, mode="clip").reshape(shape), list(numbered.values()), markers)


def _unpack_bits(longs: Array, bits: int, count: int) -> Array:
    """Values that follow each other without gaps, so that one may straddle two longs. 64 of them fill `bits` longs."""
    if len(longs) * 64 < count * bits:
        raise Unreadable(f"it lists {len(longs) * 64 // bits:,} blocks, and its size needs {count:,}")
    rows = -(-count // 64)
    words = np.pad(longs[: rows * bits], (0, max(rows * bits - len(longs), 0))).reshape(rows, bits)
    values = np.empty((rows, 64), np.uint16)
    for place in range(64):
        word, shift = divmod(place * bits, 64)
        value = words[:, word] >> np.uint64(shift)
        if shift + bits > 64:
            value |= words[:, word + 1] << np.uint64(64 - shift)
        values[:, place] = value & np.uint64((1 << bits) - 1)
    return values.reshape(-1)[:count]


def _litematic(root: Fields) -> Blueprint:
    """Its regions, each at its own position. A negative size runs back from the position."""
    regions = list(map(_fields, root["Regions"].fields(MAX_REGIONS).values()))
    if not regions:
        raise Unreadable("it has no region")
    corners, sizes = (np.array([_triple(_required(one, name)) for one in regions]) for name in ("Position", "Size"))
    corners, sizes = corners + np.minimum(sizes + 1, 0), np.abs(sizes)
    corners -= corners.min(axis=0)
    height, depth, width = checked_shape(*(corners + sizes).max(axis=0).tolist())
    kinds = sum(region["BlockStatePalette"].length() for region in regions)
    entities = sum(region["TileEntities"].length() for region in regions)
    if sizes.prod(axis=1).sum() > MAX_VOXELS or kinds > MAX_KINDS or entities > MAX_BLOCK_ENTITIES:
        raise Unreadable("its regions together are over the limits of one schematic")
    whole = Blueprint(width, height, depth)
    for region, corner, size in zip(regions, corners.tolist(), sizes.tolist(), strict=True):
        palette, shape = _listed_palette(_required(region, "BlockStatePalette")), checked_shape(*size)
        bits = max((len(palette) - 1).bit_length(), 2)
        indices = _unpack_bits(_required(region, "BlockStates").longs(), bits, int(np.prod(shape)))
        markers = [_block_entity(_fields(tag), *_triple(tag)) for tag in region["TileEntities"].items(entities)]
        whole.paste(indexed_blueprint(indices.reshape(shape), palette, markers), *corner)
    return whole


def _structure(root: Fields) -> Blueprint:
    """Of several palettes, the first is taken. A place that it does not list is left alone."""
    shape, blocks = checked_shape(*_triple(root["size"])), _required(root, "blocks")
    palettes: Sequence[Tag] = root["palettes"].items(MAX_FIELDS) or [_required(root, "palette")]
    palette, count = _listed_palette(palettes[0]), blocks.length()
    if count > np.prod(shape):
        raise Unreadable(f"it lists {count:,} blocks, and its size has room for {np.prod(shape):,}")
    (x, y, z), states = blocks.column("pos", 3).T, blocks.column("state", 1)[:, 0]
    if ((np.stack([y, z, x]) < 0) | (np.stack([y, z, x]) >= np.array(shape)[:, None])).any():
        raise Unreadable("a block lies outside its size")
    if ((states < 0) | (states >= len(palette))).any():
        raise Unreadable("it holds a block that is not in its palette")
    indices = np.full(shape, len(palette), np.uint16)
    indices[y, z, x] = states
    found = blocks.sparse_column("nbt", MAX_BLOCK_ENTITIES)
    markers = [_block_entity(_fields(tag), int(x[row]), int(y[row]), int(z[row])) for row, tag in found.items()]
    return indexed_blueprint(indices, [*palette, ""], markers)


def read_nbt(data: bytes) -> Schematic:
    """The format is told by the tags, since people save any of them under any of the names."""
    root = nbt.read_root(data if data[0] == nbt.COMPOUND else inflate(data), MAX_FIELDS)
    root = _fields(root["Schematic"]) if "Schematic" in root else root
    if "Regions" in root:
        blueprint = _litematic(root)
    elif "Version" in root and "Width" in root:
        blueprint = _sponge(root)
    elif "size" in root:
        blueprint = _structure(root)
    elif "Materials" in root:
        raise Unreadable("it is in MCEdit's format, from before Minecraft 1.13. Load it in WorldEdit, and save it anew")
    else:
        raise Unreadable("it is NBT, but holds no schematic or structure")
    if sum(len(marker.value) for marker in blueprint.markers) > MAX_ENTITY_BYTES * 4 // 3:
        raise Unreadable(f"its block entities are over the limit of {MAX_ENTITY_BYTES >> 20} MiB")
    return Schematic(blueprint)
