"""Reading a stored world."""

import copy
import functools
import operator
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import numpy as np

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.files.locks import ReaderLease
from worldbake_pipeline.store.files.paths import parse_location
from worldbake_pipeline.store.format import overviews
from worldbake_pipeline.store.format.layers import BUILT_IN_LAYERS, CHUNK, VOXEL_LAYERS
from worldbake_pipeline.store.format.manifest import Manifest, RegionFile
from worldbake_pipeline.store.format.manifest_files import lease_current
from worldbake_pipeline.store.format.patches import Overlay
from worldbake_pipeline.store.format.towns import read_towns
from worldbake_pipeline.store.reading.backdrop import BackdropReader
from worldbake_pipeline.store.reading.chunks import ChunkIndexes, ChunkReader
from worldbake_pipeline.store.reading.coverage import Coverage
from worldbake_pipeline.store.reading.instances import read_instances
from worldbake_pipeline.store.reading.life import block_table
from worldbake_pipeline.store.reading.maps import Maps
from worldbake_pipeline.store.reading.mosaic import Mosaic
from worldbake_pipeline.store.reading.network import read_network
from worldbake_pipeline.store.reading.spawn import world_spawn
from worldbake_pipeline.store.reading.structures import read_structures
from worldbake_pipeline.store.reading.water_names import with_names


class Regions:
    """Readers of the maps and of the voxels in a set of region files, which need not be published yet."""

    def __init__(
        self,
        folder: Path,
        files: Iterable[RegionFile],
        side: int,
        whole: Window,
        voxel_height: int,
        indexes: ChunkIndexes | None = None,
    ) -> None:
        self.folder, self.files, self.side, self.whole = folder, tuple(files), side, whole
        self.overlay: Overlay = {}
        by_corner = {(file.x, file.z): file for file in self.files}
        self.coverage = Coverage(by_corner, side, whole)
        self.maps = Maps(Mosaic(folder, by_corner, side, whole), whole, {})
        self.voxels = ChunkReader(folder, self.files, side, whole, voxel_height, indexes)

    @classmethod
    def of(cls, folder: Path, manifest: Manifest, near: "ChunkIndexes | Regions | None" = None) -> "Regions":
        """The readers of a revision. They share `near`'s open files where those are the same."""
        if not (isinstance(near, Regions) and (near.files is manifest.regions or near.files == manifest.regions)):
            indexes = near.voxels.shared if isinstance(near, Regions) else near
            near = cls(folder, manifest.regions, manifest.region_size, manifest.window, manifest.voxel_height, indexes)
        regions, overlay = copy.copy(near), manifest.uncompacted.overlay if manifest.uncompacted else {}
        regions.files, regions.overlay = manifest.regions, overlay
        regions.maps, regions.voxels = Maps(near.maps.stored, near.whole, overlay), near.voxels.with_overlay(overlay)
        return regions

    def read_map(self, name: str, window: Window) -> Array:
        """A window of one of the `BUILT_IN_LAYERS`."""
        layer = BUILT_IN_LAYERS[name]
        return self.maps.read(name, window, np.empty((*window.shape, *layer.channel_shape), layer.dtype))

    def read_around(self, name: str, window: Window) -> Array:
        """As `read_map`, for a halo that may reach into unbaked land. That has no water, and is otherwise zeros."""
        if self.coverage.covers(window):
            return self.read_map(name, window)
        layer = BUILT_IN_LAYERS[name]
        out = np.full((*window.shape, *layer.channel_shape), np.nan if name == "water_surface" else 0, layer.dtype)
        for part in self.coverage.parts(window):
            self.maps.read(name, part, out[part.within(window)])
        return out

    def close(self) -> None:
        self.maps.stored.close()
        self.voxels.close()


def regions_of(world: "World") -> Regions:
    """The readers behind a world, for the engine's own use. They check no arguments."""
    return world._regions


def backdrop_of(world: "World") -> BackdropReader | None:
    """None once all of the world is baked."""
    return world._backdrop


def _whole_numbers(**values: Any) -> list[int]:
    for name, value in values.items():
        if not hasattr(value, "__index__"):
            raise InputError(f"{name}: must be a whole number (got {value!r})")
    return [operator.index(value) for value in values.values()]


def checked_window(whole: Window, x: int, z: int, width: int | None, depth: int | None) -> Window:
    """A user's window, by default to the world's far edges. It must lie inside the world."""
    x, z = _whole_numbers(x=x, z=z)
    width, depth = _whole_numbers(
        width=whole.width - x if width is None else width, depth=whole.depth - z if depth is None else depth
    )
    window = Window(x, z, width, depth)
    if min(width, depth) < 1 or window.clipped(whole) != window:
        raise InputError(
            f"window: {width} × {depth} cells from x={x}, z={z} is not inside the world's {whole.width} × {whole.depth}"
        )
    return window


class World:
    """One revision of a world. It stays the same while later ones are published, and threads may share it.

    x runs east, z south and y up. Maps are indexed [z, x], and voxels [y, z, x].
    """

    def __init__(
        self,
        folder: Path,
        manifest: Manifest,
        lease: ReaderLease | None = None,
        indexes: ChunkIndexes | Regions | None = None,
    ) -> None:
        self.manifest, self._lease = manifest, lease  # the manifest is world.json, with an attribute for each key
        self.path = folder.absolute()
        self._regions = Regions.of(self.path, manifest, indexes)
        self._backdrop = BackdropReader(self.path, manifest.backdrop, manifest.window) if manifest.backdrop else None
        self.revision = manifest.revision
        self.size = manifest.size  # cells: (x, z)
        self.cell_size = manifest.cell_size
        self.sea_level = manifest.sea_level
        self.datum = manifest.datum
        self.block_height = manifest.block_height
        self.voxel_height = manifest.voxel_height
        self.palette = manifest.palette
        self.layers = manifest.layers
        self.biomes = manifest.biomes
        self.species = manifest.species
        self.summary = copy.deepcopy(manifest.summary)

    @functools.cached_property
    def recipe(self) -> dict[str, Any]:
        """Every key of the recipe that it was baked from."""
        return copy.deepcopy(self.manifest.recipe)

    @functools.cached_property
    def spawn(self) -> tuple[int, int, int]:
        """Where a player starts: the x, y and z of the air above dry, open ground."""
        return world_spawn(self)

    @property
    def complete(self) -> bool:
        """Whether every region is baked."""
        return self._regions.coverage.complete

    @property
    def baked(self) -> tuple[Window, ...]:
        """The `x`, `z`, `width` and `depth` of each baked region, in row order."""
        return self._regions.coverage.windows

    def is_baked(self, x: int, z: int, width: int = 1, depth: int = 1) -> bool:
        """Whether all of a window is inside the world and baked, so that it can be read."""
        window = Window(*_whole_numbers(x=x, z=z, width=width, depth=depth))
        return min(window.shape) > 0 and self._regions.coverage.covers(window)

    def _window(self, x: int, z: int, width: int | None, depth: int | None) -> Window:
        window = checked_window(self.manifest.window, x, z, width, depth)
        self._regions.coverage.require(window)
        return window

    def read(
        self, layer: str, x: int = 0, z: int = 0, width: int | None = None, depth: int | None = None, *, step: int = 1
    ) -> Array:
        """A window of a layer, by default to the world's far edges. Voxel layers come at full height.

        With a `step` of 2, 4, 8 and so on, a map comes with one value for each world-aligned block
        of `step`² cells that the window touches.
        """
        found, whole = self.manifest.find_layer(layer), self.manifest.window
        window, (step,) = self._window(x, z, width, depth), _whole_numbers(step=step)
        if step < 1 or step & (step - 1) or (found.voxels and step > 1):
            raise InputError(f"step: must be a power of two for a map, and 1 for voxels (got {step})")
        if found.voxels:
            return self._regions.voxels.read(layer, window)
        stored = max(size for size in (1, *overviews.STORED_STEPS) if size <= step)
        self._regions.coverage.require(cells := window.snapped(step).clipped(whole))
        source = cells.reduced(stored)
        out = np.empty((*source.shape, *found.channel_shape), found.dtype)
        self._regions.maps.read(layer if stored == 1 else f"overviews/{stored}/{layer}", source, out, stored)
        return overviews.reduce(found, out, step // stored)

    def chunk(self, cx: int, cy: int, cz: int, layer: str = "blocks") -> Array:
        """The 32³ voxels, [y, z, x], from (32·cx, 32·cy, 32·cz). Past the world's edge they are air."""
        if layer not in VOXEL_LAYERS:
            raise InputError(f"layer: a chunk holds {' or '.join(VOXEL_LAYERS)} (got {layer})")
        cx, cy, cz = _whole_numbers(cx=cx, cy=cy, cz=cz)
        chunks, tall = self.manifest.window.reduced(CHUNK), self.voxel_height // CHUNK
        if not (0 <= cx < chunks.width and 0 <= cy < tall and 0 <= cz < chunks.depth):
            raise InputError(
                f"chunk: ({cx}, {cy}, {cz}) is outside the world's {chunks.width} × {tall} × {chunks.depth}"
            )
        return self._regions.voxels.chunk(layer, cx, cy, cz).copy()

    def instances(self, x: int = 0, z: int = 0, width: int | None = None, depth: int | None = None) -> dict[str, Array]:
        """The trees, bushes, cactus and boulders that stand in a window, as one array for each attribute.

        `x` and `z` are cells, and `y` the height of the plant's foot in metres. `species` indexes `World.species`.
        `scale` is 1 at the middle of the species' height range, and `rotation` is radians about the vertical.
        """
        return read_instances(self.manifest, self._regions.read_map, self._window(x, z, width, depth))

    def structures(
        self, x: int = 0, z: int = 0, width: int | None = None, depth: int | None = None
    ) -> list[dict[str, Any]]:
        """The structures that touch the baked part of a window, from north to south.

        Each has a `name`; the `x`, `y` and `z` of its box's lowest north-west voxel; its `size` along those, as placed;
        its `turn` in degrees, clockwise from above; and `markers`, each with a `kind`, `x`, `y`, `z` and `value`.
        """
        return read_structures(self.path, self.manifest, checked_window(self.manifest.window, x, z, width, depth))

    @property
    def block_kinds(self) -> dict[str, str]:
        """For each name of the palette: air, ground, ore, wood, leaves, plant, fluid or built."""
        return {name: block.kind for name, block in block_table(self.manifest).blocks.items()}

    @property
    def block_states(self) -> dict[str, tuple[str, ...]]:
        """For each block that has variants, their names by the values of the layer `block_state`."""
        return dict(self.manifest.block_states)

    @functools.cached_property
    def _network(self) -> dict[str, Array]:
        return with_names(read_network(self.path, self.manifest), self.manifest.recipe.get("features", ()))

    def _table(self, group: str) -> dict[str, Array]:
        return {
            name.partition("/")[2]: column.copy() for name, column in self._network.items() if name.startswith(group)
        }

    @property
    def rivers(self) -> dict[str, Array]:
        """The river graph: a column for each attribute of a node, and `edges`, upstream node first.

        `discharge` is true to the land and its rain, while `width` and `depth` are scaled for play. `name` is that
        of the drawn river, or empty.
        """
        return self._table("rivers/")

    @property
    def lakes(self) -> dict[str, Array]:
        """A column for each attribute of a lake, largest lake first. `name` is that of the drawn lake, or empty."""
        return self._table("lakes/")

    @property
    def deltas(self) -> dict[str, Array]:
        """A column for each attribute of a delta."""
        return self._table("deltas/")

    @property
    def towns(self) -> list[dict[str, Any]]:
        """Every town, baked or not: its `name`, `kind` and `radius`, and the `x` and `z` near which its square lies."""
        return [site._asdict() for site in read_towns(self.path, self.manifest.towns)] if self.manifest.towns else []

    def close(self) -> None:
        """Close the open files, and let this revision be pruned. Until it is pruned, a read reopens them."""
        self._regions.close()
        if self._backdrop:
            self._backdrop.close()
        if self._lease:
            self._lease.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<World {self.path}, {self.size[0]} × {self.size[1]}, revision {self.revision}>"


def world_folder(world: World | str | os.PathLike[str]) -> Path:
    return world.path if isinstance(world, World) else parse_location(world)


def open_world(path: str | os.PathLike[str]) -> World:
    """Open the current revision of the world in a folder, or at an s3:// URL. It is not pruned before it is closed."""
    folder = parse_location(path)
    return World(folder, *lease_current(folder))
