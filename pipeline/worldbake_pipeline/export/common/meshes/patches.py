"""The ground and the water of one patch: a square of vertices that shares its edges with the patches beside it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.common.context import Export
from worldbake_pipeline.export.common.meshes.glb import LINEAR, Primitive, matte_material
from worldbake_pipeline.export.common.meshes.triangulation import FREE, IGNORED, PINNED, triangulate
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.pictures.ground import ground_colours
from worldbake_pipeline.pictures.png import png
from worldbake_pipeline.terrain.hydrology.water_kinds import OTHER

QUADS = 252  # along a patch, so that its indices fit 16 bits
SHALLOWEST = 0.05  # of the vertices' spacing
WATER_ERROR = 0.01  # of the vertices' spacing
WATER = {
    "name": "water",
    "pbrMetallicRoughness": {"baseColorFactor": [0.02, 0.16, 0.36, 0.7], "metallicFactor": 0, "roughnessFactor": 0.1},
    "alphaMode": "BLEND",
    "doubleSided": True,
}
OTHER_FLUID = matte_material("other_fluid", (236, 96, 24))


def patches_of(grid: Window) -> list[Window]:
    return [
        Window(x, z, QUADS + 1, QUADS + 1).clipped(grid)
        for z in range(grid.z, grid.south - 1, QUADS)
        for x in range(grid.x, grid.east - 1, QUADS)
    ]


def _quad_faces(quads: Array) -> Array:
    """Two upward faces for each true quad of a [z, x] mask, as [faces, 3] indices into its grid of vertices."""
    rows, columns = np.nonzero(quads)
    width = quads.shape[1] + 1
    return ((rows * width + columns)[:, None] + [0, width, 1, 1, width, width + 1]).reshape(-1, 3)


def _compact_vertices(faces: Array, **attributes: Array) -> dict[str, Array]:
    """A primitive's arrays from [z, x, channel] attributes, keeping only the vertices that `faces` use."""
    used = np.bincount(faces.reshape(-1), minlength=attributes["POSITION"][..., 0].size) > 0
    arrays = {name: values.reshape(len(used), -1)[used] for name, values in attributes.items()}
    return arrays | {"indices": (np.cumsum(used) - 1).astype(np.uint16)[faces.reshape(-1)]}


class MeshPatch:
    """`vertices` is a window of the vertex grid. Each vertex represents a world-aligned square of `step`² cells."""

    def __init__(self, export: Export, step: int, vertices: Window) -> None:
        self._world, self._window, self._step, self._vertices = export.world, export.window, step, vertices
        grid = export.window.reduced(step)
        self.name = f"{(vertices.x - grid.x) // QUADS}_{(vertices.z - grid.z) // QUADS}"
        around = vertices.grown(1).clipped(grid)
        self._inner, self._levels = vertices.within(around), self._read("water_surface", around)
        self._surface = self._levels[self._inner]
        self._wet = ~np.isnan(self._surface)

    def _cells(self, part: Window) -> Window:
        return Window(*(value * self._step for value in part)).clipped(self._window)

    def _read(self, layer: str, part: Window | None = None) -> Array:
        return self._world.read(layer, *self._cells(part or self._vertices), step=self._step)

    @cached_property
    def _ground(self) -> Array:
        if self._step == 1:
            return self._read("height")
        # The mean of a block may stand above the narrow river that crosses it.
        depth = np.float32(SHALLOWEST * self._step * self._world.cell_size)
        return np.fmin(self._read("height"), self._surface - depth)

    def _positions(self, heights: Array) -> Array:
        part, positions = self._vertices, np.empty((*heights.shape, 3), np.float32)
        x, z = ((np.arange(*ends) + 0.5) * self._step - 0.5 for ends in ((part.x, part.east), (part.z, part.south)))
        positions[..., 0], positions[..., 1] = (x - self._window.x) * self._world.cell_size, heights
        positions[..., 2] = ((z - self._window.z) * self._world.cell_size)[:, None]
        return positions

    def _ground_vertices(self) -> dict[str, Array]:
        normals = self._read("normal") / np.float32(127.5) - 1
        normals /= np.sqrt(np.einsum("zxc,zxc->zx", normals, normals))[..., None]
        return {"POSITION": self._positions(self._ground), "NORMAL": normals}

    def _colours(self) -> Array:
        return ground_colours(self._world, self._cells(self._vertices), self._step)

    def ground_grid(self) -> Primitive:
        """The ground as a regular grid, with vertex colours."""
        colours = np.full((*self._wet.shape, 4), 65_535, np.uint16)
        colours[..., :3] = (65_535 * LINEAR)[self._colours()]
        faces = _quad_faces(np.ones_like(self._wet[1:, 1:]))
        arrays = _compact_vertices(faces, **self._ground_vertices(), COLOR_0=colours)
        return Primitive(arrays, matte_material("terrain"))

    def ground_within(self, errors: Sequence[float]) -> list[Primitive]:
        """An adaptive mesh for each of the increasing `errors`, in metres, textured with the ground's colours."""
        depth, width = self._wet.shape
        texels = np.dstack(np.meshgrid((np.arange(width) + 0.5) / width, (np.arange(depth) + 0.5) / depth))
        vertices = self._ground_vertices() | {"TEXCOORD_0": texels.astype(np.float32)}
        material, picture = matte_material(f"terrain_{self.name}"), png(self._colours())
        levels = list(triangulate(self._ground, errors[::-1]))[::-1]
        return [Primitive(_compact_vertices(faces, **vertices), material, picture) for faces in levels]

    def _water_heights(self) -> Array:
        """Heights of the water's vertices. Edge quads extend into the bank or down to the ground, so none floats."""
        beside = scipy.ndimage.maximum_filter(np.nan_to_num(self._levels, nan=-np.inf), 3)[self._inner]
        return np.nan_to_num(np.where(self._wet, self._surface, np.minimum(beside, self._ground)), neginf=0)

    def water_grid(self) -> list[Primitive]:
        """The water as a regular grid of the wet vertices and their neighbours."""
        if not (wet := self._wet).any():
            return []
        faces = _quad_faces(wet[1:, 1:] | wet[1:, :-1] | wet[:-1, 1:] | wet[:-1, :-1])
        return [Primitive(_compact_vertices(faces, POSITION=self._positions(self._water_heights())), WATER)]

    def water(self) -> list[Primitive]:
        """The water as an adaptive mesh that keeps every shore vertex. Texture coordinates are in metres."""
        if not self._wet.any():
            return []
        wet, kinds, heights = ~np.isnan(self._levels), self._read("water_kind"), self._water_heights()
        shore = scipy.ndimage.maximum_filter(wet, 3) != scipy.ndimage.minimum_filter(wet, 3)
        roles = np.select([shore[self._inner] | (kinds == OTHER), self._wet], [PINNED, FREE], IGNORED)
        (faces,) = triangulate(heights, [WATER_ERROR * self._step * self._world.cell_size], roles)
        faces = faces[self._wet.reshape(-1)[faces].any(axis=1)]
        positions, other = self._positions(heights), (kinds.reshape(-1)[faces] == OTHER).any(axis=1)
        up = np.broadcast_to(np.array([0, 1, 0], np.float32), positions.shape)
        return [
            Primitive(_compact_vertices(some, POSITION=positions, NORMAL=up, TEXCOORD_0=positions[..., ::2]), material)
            for some, material in ((faces[~other], WATER), (faces[other], OTHER_FLUID))
            if len(some)
        ]
