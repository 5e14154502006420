"""Meshes of blocks: the faces that show, merged into rectangles, with a material for each colour."""

import functools
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.common.meshes.glb import Entry, Primitive, matte_material
from worldbake_pipeline.store.reading.life import BlockTable
from worldbake_pipeline.voxels.shapes import shape_boxes

PARTS = 32  # of a block's side. Faces' corners are whole numbers of them, so that equal ones are found exactly.
# The columns of a table of faces: the material, the normal's x, y and z, the lowest corner, and the highest.
NORMAL, LOW, HIGH = slice(1, 4), slice(4, 7), slice(7, 10)
CROP = (0.125, 0, 0.125, 0.875, 0.625, 0.875)  # the box that stands for a plant of crossed pictures
GLASS_OPACITY = 0.4
MOST_FACES = 2**16 // 4 - 1  # in a primitive, since the Unity importer reads 16-bit indices


class MeshVoxels(NamedTuple):
    """Each is [voxels], but `places` is [voxels, 3]: x, y and z."""

    places: Array
    blocks: Array
    states: Array
    sides: Array  # see `shape_boxes`


def _merged(faces: Array, axis: int) -> Array:
    """The faces, with those that continue each other along an axis made one."""
    low, high = LOW.start + axis, HIGH.start + axis
    others = np.delete(faces, [low, high], axis=1)
    faces, others = faces[order := np.lexsort([faces[:, low], *others.T])], others[order]
    continues = (others[1:] == others[:-1]).all(axis=1) & (faces[1:, low] == faces[:-1, high])
    continues &= faces[1:, NORMAL.start + axis] == 0
    merged = faces[np.append(True, ~continues)]
    merged[:, high] = faces[np.append(~continues, True), high]
    return merged


def _turned_back(faces: Array) -> Array:
    """The faces after a quarter turn anticlockwise, seen from above."""
    material, nx, ny, nz, west, bottom, north, east, top, south = faces.T
    return np.column_stack([material, nz, ny, -nx, north, bottom, -east, south, top, -west])


def _arrays(faces: Array, unit: Array) -> dict[str, Array]:
    axes, rows = np.abs(faces[:, NORMAL]).argmax(axis=1), np.arange(len(faces))
    corners = faces[:, None, LOW].repeat(4, axis=1)
    for turn, raised in ((1, (1, 2)), (2, (2, 3))):  # anticlockwise, seen from the positive side
        for corner in raised:
            corners[rows, corner, (axes + turn) % 3] = faces[:, HIGH][rows, (axes + turn) % 3]
    order = np.where(faces[:, NORMAL].sum(axis=1, keepdims=True) > 0, (0, 1, 2, 0, 2, 3), (0, 2, 1, 0, 3, 2))
    return {
        "POSITION": (corners * unit / PARTS).reshape(-1, 3).astype(np.float32),
        "NORMAL": faces[:, NORMAL].repeat(4, axis=0).astype(np.float32),
        "indices": (4 * rows[:, None] + order).ravel().astype(np.uint16),
    }


class BlockMesher:
    """Threads may share it. A material's number is 256 × a block + its first state of that colour."""

    def __init__(self, table: BlockTable) -> None:
        self._names, self._blocks = list(table.blocks), list(table.blocks.values())
        self.is_cube = np.array([block.shape == "cube" and not block.native for block in self._blocks])
        self._own_faces = functools.cache(self._make_faces)

    def _make_faces(self, number: int, state: int, sides: int) -> Array:
        block = self._blocks[number]
        state = state if state < len(block.properties) else 0
        first = next(other for other in range(state + 1) if block.colour_of(other) == block.colour_of(state))
        faces = []
        for box in np.rint(PARTS * np.array(shape_boxes(block, state, sides) or [CROP])).astype(np.int64):
            for axis, side in np.ndindex(3, 2):
                flat, normal = box.copy(), np.eye(3, dtype=np.int64)[axis] * (2 * side - 1)
                flat[[axis, axis + 3]] = box[axis + 3 * side]
                faces.append([256 * number + first, *normal, *flat])
        return np.array(faces)

    def faces(self, voxels: MeshVoxels, origin: Array, quarter_turns: int) -> Array:
        """The table of faces, from `origin` in blocks, as they were before they were turned clockwise about it."""
        kinds, which = np.unique(np.column_stack(voxels[1:]), axis=0, return_inverse=True)
        places = voxels.places - (corner := voxels.places.min(axis=0) - 1)
        hidden, tables = np.zeros(places.max(axis=0) + 2, np.bool_), []
        hidden[*places.T] = self.is_cube[voxels.blocks]
        for number, kind in enumerate(kinds.tolist()):
            own, at = self._own_faces(*kind), places[which.ravel() == number]
            is_outer = (own[:, LOW] * np.abs(own[:, NORMAL])).sum(axis=1) == PARTS * own[:, NORMAL].clip(0).sum(axis=1)
            voxel, face = np.nonzero(~(is_outer & hidden[*np.moveaxis(at[:, None] + own[:, NORMAL], 2, 0)]))
            shift = np.rint(PARTS * (at[voxel] + corner - origin)).astype(np.int64)
            tables.append(own[face] + np.hstack([np.zeros((len(face), 4), np.int64), shift, shift]))
        faces = np.vstack(tables)
        for _ in range(quarter_turns % 4):
            faces = _turned_back(faces)
        return functools.reduce(_merged, (0, 2, 1), faces)

    def _material(self, number: int) -> Entry:
        block, name, state = self._blocks[number // 256], self._names[number // 256], number % 256
        material = matte_material(f"{name}_{state}" if state else name, block.colour_of(state))
        if block.light:
            material["emissiveFactor"] = material["pbrMetallicRoughness"]["baseColorFactor"][:3]
        if name.startswith("glass"):
            material["pbrMetallicRoughness"]["baseColorFactor"][3], material["alphaMode"] = GLASS_OPACITY, "BLEND"
        return material

    def primitives(self, faces: Array, unit: Array) -> list[Primitive]:
        """`unit` is a block's metres along x, y and z."""
        groups = ((number, faces[faces[:, 0] == number]) for number in np.unique(faces[:, 0]).tolist())
        return [
            Primitive(_arrays(group[first : first + MOST_FACES], unit), self._material(number))
            for number, group in groups
            for first in range(0, len(group), MOST_FACES)
        ]
