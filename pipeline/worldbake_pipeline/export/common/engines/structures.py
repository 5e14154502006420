"""Structures, houses and bridges for engines: a model of each different one, and a table that places them.

Where cells are wider than a metre, a town's houses and props are shrunk to blocks of a metre, each in its place.
"""

import functools
import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.common.context import Export, SidecarFields
from worldbake_pipeline.export.common.engines.bridges import PlacedModel, bridge_models, is_road_bridge
from worldbake_pipeline.export.common.meshes.blocks import BlockMesher, MeshVoxels
from worldbake_pipeline.export.common.meshes.glb import Glb, glb_file
from worldbake_pipeline.export.common.variants import block_variants
from worldbake_pipeline.grids.focal import focal_any
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.life_definitions import WIDEST_CROWN
from worldbake_pipeline.store.format.compression import digest
from worldbake_pipeline.store.reading.life import block_table, world_species
from worldbake_pipeline.store.reading.structures import Listed, markers_in, window_of
from worldbake_pipeline.store.reading.world import regions_of
from worldbake_pipeline.terrain.roads.ways import BoxIndex
from worldbake_pipeline.terrain.sketch.drawn_layer import BRIDGE, BUILT, SITE, STRUCTURE
from worldbake_pipeline.voxels.scale import world_scale

NAME = "structures.json"
LIFT = 0.04  # blocks by which a floor stands over the ground that it replaces, so that the two do not flicker
PAVING = ("path", "farmland")  # ground that shows as blocks
# The parts of a town that cannot shrink. Those on land are left to the ground's materials, and the rest stay as built.
ON_LAND, OVER_WATER = ("street", "square"), ("footbridge", "quay")
PROPS = "props"  # many small things in one box


class StructureModels:
    """Each voxel goes to the smallest box that holds it. Threads may share it."""

    def __init__(self, export: Export, entries: Sequence[Listed]) -> None:
        world = self._world = export.world
        self._window, self._scale, self._table = export.window, world_scale(world.manifest), block_table(world.manifest)
        self.entries = sorted(
            entries, key=lambda one: (self._is_dropped(one), self._is_split(one), np.prod(one["size"]))
        )
        self._index, self._mesher = BoxIndex([*map(window_of, self.entries)]), BlockMesher(self._table)
        self._variants = block_variants(world.manifest)
        self._unit = np.array([world.cell_size, world.block_height, world.cell_size])
        self._is_instance = np.array([False, *(plant.is_instance for plant in world_species(world.manifest))])
        self._is_paving = np.isin(np.arange(256), [n for n, name in enumerate(world.palette) if name in PAVING])

    def _shrinks(self, entry: Listed) -> bool:
        return self._world.cell_size > 1 and "town" in entry and entry["name"] not in OVER_WATER

    def _is_dropped(self, entry: Listed) -> bool:
        return self._shrinks(entry) and entry["name"] in ON_LAND

    def _is_split(self, entry: Listed) -> bool:
        return self._shrinks(entry) and entry["name"] == PROPS

    def _own(self, entry: Listed, box: Window, blocks: Array, y: Array, ground: Array) -> Array:
        """Bool [y, z, x]: what is built, and any other solid over the ground that no wild tree can have put there."""
        regions, around = regions_of(self._world), box.grown(WIDEST_CROWN).clipped(self._world.manifest.window)
        built, kinds = regions.read_map("drawn", box)[..., BUILT], self._table.kinds
        is_wild = focal_any(self._is_instance[regions.read_around("plants", around)], WIDEST_CROWN)[box.within(around)]
        solid = np.isin(kinds, ("ground", "ore", "wood", "leaves"))[blocks] & (
            ~is_wild | (built >= SITE) | ("tree" in entry)
        )
        planted = (kinds == "plant")[blocks] & (built == STRUCTURE)
        own = (kinds == "built")[blocks] | self._is_paving[blocks] | ((solid | planted) & (y > ground))
        return np.asarray((own | ((kinds == "wood")[blocks] & (y <= ground))) & ~self._road_bridges(box, built))

    def _road_bridges(self, box: Window, built: Array) -> Array:
        """Bool [z, x]: the columns of roads' bridges, which have meshes of their own."""
        found = np.zeros(box.shape, np.bool_)
        for entry in filter(is_road_bridge, (self.entries[number] for number in self._index.touching(box))):
            found[window_of(entry).clipped(box).within(box)] = True
        return np.asarray(found & (built == BRIDGE))

    def _holds(self, entry: Listed, y: Array, ground: Array) -> Array:
        """The voxels of its box and its foundation, in its own columns."""
        return np.asarray((y >= np.minimum(entry["y"], ground + 1)) & (y < entry["y"] + entry["size"][1]))

    def models(self, number: int) -> list[PlacedModel]:
        """Those of one of `entries`, from the middle of its box's floor, before it was turned."""
        if is_road_bridge(entry := self.entries[number]) or self._is_dropped(entry):
            return []
        world = self._world
        ground = self._scale.top_blocks(world.read("height", *(box := window_of(entry).clipped(self._window))))
        rows = slice(max(min(entry["y"], int(ground.min())), 0), entry["y"] + entry["size"][1])
        blocks, states = (world.read(name, *box)[rows] for name in ("blocks", "block_state"))
        y = np.arange(rows.start, rows.start + len(blocks))[:, None, None]
        own = self._own(entry, box, blocks, y, ground) & self._holds(entry, y, ground)
        for other in (self.entries[other] for other in self._index.touching(box) if other < number):
            cells = window_of(other).clipped(box).within(box)
            own[:, *cells] &= ~self._holds(other, y, ground[cells])
        if self._is_split(entry):
            own &= y > ground
        pieces = scipy.ndimage.label(own.any(axis=0), np.ones((3, 3)))[0]
        # The engine's ground is smooth, and up to half a block lower. So a wall that stands on it goes one deeper.
        is_foot = own[1:] & ~own[:-1] & (y[:-1] == ground) & (self._table.bulky | self._table.terrain)[blocks[1:]]
        is_foot &= self._mesher.is_cube[blocks[1:]]
        own[:-1] |= is_foot
        blocks[:-1][is_foot], states[:-1][is_foot] = blocks[1:][is_foot], states[1:][is_foot]
        if not own.any():
            return []
        places = np.argwhere(own)[:, [2, 0, 1]] + (box.x, rows.start, box.z)
        sides = self._variants.joined_sides(world, places[:, 0], places[:, 1], places[:, 2], blocks[own])
        voxels = MeshVoxels(places, blocks[own], states[own], sides)
        if not self._is_split(entry):
            return [self._placed(entry, voxels)]
        pieces = np.broadcast_to(pieces, own.shape)[own]
        props = (MeshVoxels(*(column[pieces == piece] for column in voxels)) for piece in np.unique(pieces))
        return [self._placed(_fitted(entry, prop.places), prop) for prop in props]

    def _metres(self, place: Array) -> Array:
        """The export's x, y and z for those in blocks, where whole numbers are voxels' corners."""
        corner = (self._window.x + 0.5, self._scale.sea_level + 1 - LIFT, self._window.z + 0.5)
        return np.asarray((place - corner) * self._unit + (0, self._scale.datum, 0))

    def _anchor(self, entry: Listed) -> tuple[Array, Array]:
        """The point about which it shrinks, in blocks and in metres: the ground at its door, or else in its middle."""
        doors = [(one["x"], one["z"]) for one in entry["markers"] if one["kind"] == "door"]
        x, z = doors[0] if doors else _origin(entry)[::2].astype(int).tolist()
        height = regions_of(self._world).read_around("height", Window(x, z, 1, 1))
        blocks = np.array([x + 0.5, self._scale.top_blocks(height).item() + 1, z + 0.5])
        return blocks, self._metres(blocks) * (1, 0, 1) + (0, height.item() + LIFT, 0)

    def _placed(self, entry: Listed, voxels: MeshVoxels) -> PlacedModel:
        origin, unit = _origin(entry), np.ones(3) if self._shrinks(entry) else self._unit
        blocks, metres = self._anchor(entry) if self._shrinks(entry) else (origin, self._metres(origin))

        def position(place: Array) -> dict[str, float]:
            return dict(zip("xyz", (metres + (place - blocks) * unit).round(3).tolist(), strict=True))

        markers = [one | position(np.array([one["x"] + 0.5, one["y"], one["z"] + 0.5])) for one in entry["markers"]]
        row = {key: value for key, value in entry.items() if key not in ("turn", "hanging")} | position(origin)
        row |= {"rotation": -entry["turn"] % 360, "size": (entry["size"] * unit).tolist(), "markers": markers}
        faces = self._mesher.faces(voxels, origin, entry["turn"] // 90)
        return row, digest(faces), functools.partial(self._mesher.primitives, faces, unit)


def _fitted(entry: Listed, places: Array) -> Listed:
    """The entry for some of its voxels."""
    low, size = places.min(axis=0).tolist(), (np.ptp(places, axis=0) + 1).tolist()
    part = entry | dict(zip("xyz", low, strict=True)) | {"size": size}
    return part | {"markers": markers_in([entry], window_of(part))}


def _origin(entry: Listed) -> Array:
    return np.asarray(np.array([entry[axis] for axis in "xyz"]) + np.array(entry["size"]) * (0.5, 0, 0.5))


def _towns(export: Export) -> list[SidecarFields]:
    world, window, cell = export.world, export.window, export.world.cell_size
    return [
        town
        | {"x": (town["x"] - window.x) * cell, "z": (town["z"] - window.z) * cell, "radius": town["radius"] * cell}
        | {"y": round(world.read("height", town["x"], town["z"], 1, 1).item(), 3)}
        for town in world.towns
        if window.holds(town["x"], town["z"])
    ]


def _block_models(export: Export, entries: Sequence[Listed]) -> Iterator[PlacedModel]:
    if entries:
        structures = StructureModels(export, entries)
        yield from chain.from_iterable(export.each(structures.models, range(len(structures.entries))))


def write_structures(export: Export, scene: Glb | None = None) -> SidecarFields:
    """Write the models and their table. A `scene` gets a node for each structure too."""
    listed, meshes, entries = list[SidecarFields](), dict[str, int](), export.world.structures(*export.window)
    for row, shape, build in chain(_block_models(export, entries), bridge_models(export, entries)):
        label = f"{re.sub('[^a-z0-9]+', '_', row['name'].lower())[:40]}_{shape >> 16:012x}"
        if (file := f"structures/{label}.glb") not in meshes:
            with glb_file(export.path(file)) as glb:
                glb.show(label, glb.mesh(label, parts := build()))
            meshes[file] = scene.mesh(label, parts) if scene else 0
        listed.append(row | {"model": file})
        if scene:
            half = np.radians(row["rotation"]) / 2
            turn, place = [0, np.sin(half), 0, np.cos(half)], [row[axis] for axis in "xyz"]
            scene.show(row["name"], meshes[file], rotation=turn, translation=place)
    export.put(NAME, json.dumps({"structures": listed, "towns": _towns(export)}).encode())
    return {"structures": NAME}
