"""MagicaVoxel's files: models of coloured voxels, which a scene graph moves and turns. Their z is up."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.errors import Unreadable
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.life.structures.schematics.common import (
    MAX_VOXELS,
    Cursor,
    Schematic,
    checked_shape,
    indexed_blueprint,
)

MAX_CHUNKS, MAX_NODES, MAX_DEPTH, MAX_ATTRIBUTES = 16_384, 4096, 64, 16
UNTURNED, UNMOVED = np.eye(3, dtype=np.int32), np.zeros(3, np.int64)


class SceneNode(NamedTuple):
    children: list[int]
    model: int | None = None
    rotation: Array = UNTURNED
    translation: Array = UNMOVED
    layer: int = -1


def _default_colours() -> list[tuple[int, ...]]:
    """Colours 1 to 255 of a file without any: a cube of six levels, and then ramps of red, green, blue and grey."""
    ramp = [17 * level for level in range(14, 0, -1) if level % 3]
    ramps = (
        [tuple(level * on for on in channels) for level in ramp] for channels in (*np.eye(3, dtype=int), (1, 1, 1))
    )
    return [*list(itertools.product(range(255, -1, -51), repeat=3))[:-1], *itertools.chain(*ramps)]


def _attributes(cursor: Cursor) -> dict[bytes, bytes]:
    if (count := cursor.unpack("<I")[0]) > MAX_ATTRIBUTES:
        raise Unreadable("its scene is damaged")
    texts = [bytes(cursor.take(*cursor.unpack("<I"))) for _ in range(2 * count)]
    return dict(zip(texts[::2], texts[1::2], strict=True))


def _transform(frame: dict[bytes, bytes]) -> tuple[Array, Array]:
    """A rotation's byte has the columns of the first two rows' ones, and then the three rows' signs."""
    try:
        bits, (x, y, z) = int(frame.get(b"_r", b"4")), map(int, frame.get(b"_t", b"0 0 0").split(None, 3))
    except ValueError:
        raise Unreadable("its scene is damaged") from None
    columns = [bits & 3, bits >> 2 & 3, 3 - (bits & 3) - (bits >> 2 & 3)]
    if sorted(columns) != [0, 1, 2] or max(map(abs, (x, y, z))) > 1 << 20:
        raise Unreadable("its scene is damaged")
    return UNTURNED[columns] * np.array([[1 - 2 * (bits >> sign & 1)] for sign in (4, 5, 6)]), np.array([x, y, z])


def _scene_node(kind: bytes, cursor: Cursor) -> SceneNode:
    if _attributes(cursor).get(b"_hidden") == b"1":
        return SceneNode([])
    if kind == b"nGRP":
        if (count := cursor.unpack("<I")[0]) > MAX_NODES:
            raise Unreadable(f"its scene has more than {MAX_NODES:,} parts")
        return SceneNode(list(cursor.unpack(f"<{count}i")))
    if kind == b"nSHP":  # of an animation, the first frame
        return SceneNode([], cursor.unpack("<ii")[1])
    child, _, layer, frames = cursor.unpack("<iiii")
    return SceneNode([child], None, *_transform(_attributes(cursor) if frames > 0 else {}), layer)


def _instances(nodes: dict[int, SceneNode], hidden: set[int]) -> Iterator[tuple[int, Array, Array]]:
    """Each visible model, with its rotation and the position of its middle."""
    waiting = [(0, 0, UNTURNED, UNMOVED)]
    for _ in range(3 * MAX_NODES):
        if not waiting:
            return
        number, depth, rotation, position = waiting.pop()
        if number not in nodes or depth > MAX_DEPTH:
            raise Unreadable("its scene is damaged")
        if (node := nodes[number]).layer not in hidden:
            rotation, position = rotation @ node.rotation, position + rotation @ node.translation
            waiting += [(child, depth + 1, rotation, position) for child in reversed(node.children)]
            if node.model is not None:
                yield node.model, rotation, position
    raise Unreadable(f"its scene has more than {MAX_NODES:,} parts")


def _joined(models: list[tuple[Array, Array]], instances: list[tuple[int, Array, Array]]) -> Array:
    """Colour numbers [y, z, x], cropped to the voxels."""
    if not all(0 <= number < len(models) for number, *_ in instances):
        raise Unreadable("its scene names a model that it lacks")
    if not 0 < (count := sum(len(models[number][1]) for number, *_ in instances)) <= MAX_VOXELS:
        raise Unreadable(f"it has {count:,} voxels, and must have from 1 to {MAX_VOXELS:,}")
    places, colours = [], []
    for number, rotation, position in instances:
        size, voxels = models[number]
        offsets, (axes, signs) = voxels[:, :3] - size // 2, (np.abs(rotation).argmax(axis=1), rotation.sum(axis=1))
        places.append(np.where(signs > 0, offsets[:, axes], -1 - offsets[:, axes]) + position.astype(np.int32))
        colours.append(voxels[:, 3])
    east, north, up = (axis - axis.min() for axis in np.concatenate(places).T)
    indices = np.zeros(checked_shape(*(int(axis.max()) + 1 for axis in (east, up, north))), np.uint8)
    indices[up, north.max() - north, east] = np.concatenate(colours)
    return indices


def read_vox(data: bytes) -> Schematic:
    _, _, main, own, length = (cursor := Cursor(data)).unpack("<4si4sII")
    if main != b"MAIN":
        raise Unreadable("it has no chunk MAIN")
    cursor = Cursor(cursor.take(own + length)[own:])
    models, nodes, hidden = list[tuple[Array, Array]](), dict[int, SceneNode](), set[int]()
    size, colours = np.zeros(3, np.int32), _default_colours()
    for count in itertools.takewhile(lambda _: len(cursor.rest), itertools.count()):
        if count == MAX_CHUNKS:
            raise Unreadable(f"it has more than {MAX_CHUNKS:,} chunks")
        kind, own, length = cursor.unpack("<4sII")
        chunk = Cursor(cursor.take(own + length)[:own])
        if kind == b"SIZE":
            size = np.array(chunk.unpack("<iii"), np.int32)
        elif kind == b"XYZI":
            voxels = np.frombuffer(chunk.take(4 * chunk.unpack("<I")[0]), np.uint8).reshape(-1, 4)
            if size.max() > 256 or (voxels[:, :3] >= size).any():
                raise Unreadable("a voxel lies outside its model")
            models.append((size, voxels))
        elif kind == b"RGBA":
            colours = [tuple(rgba[:3]) for rgba in np.frombuffer(chunk.take(1020), np.uint8).reshape(-1, 4).tolist()]
        elif kind in (b"nTRN", b"nGRP", b"nSHP"):
            number = chunk.unpack("<i")[0]
            nodes[number] = _scene_node(kind, chunk)
        elif kind == b"LAYR":
            number = chunk.unpack("<i")[0]
            hidden |= {number} if _attributes(chunk).get(b"_hidden") == b"1" else set()
    instances = list(_instances(nodes, hidden)) if nodes else [(0, UNTURNED, UNMOVED)][: len(models)]
    palette = ["", *("#{:02x}{:02x}{:02x}".format(*colour) for colour in colours)]
    return Schematic(indexed_blueprint(_joined(models, instances), palette))
