"""Structures, houses and bridges for engines: a model of each different one, and a table that places them."""

import functools
import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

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
from worldbake_pipeline.store.reading.structures import Listed, window_of
from worldbake_pipeline.store.reading.world import regions_of
from worldbake_pipeline.terrain.roads.ways import BoxIndex
from worldbake_pipeline.terrain.sketch.drawn_layer import BRIDGE, BUILT, SITE, STRUCTURE
from worldbake_pipeline.voxels.scale import world_scale

NAME = "structures.json"
LIFT = 0.04  # blocks by which a floor stands over the ground that it replaces, so that the two do not flicker
PAVING = ("path", "farmland")  # ground that shows as blocks


class StructureModels:
    """Each voxel goes to the smallest box that holds it. Threads may share it."""

    def __init__(self, export: Export, entries: Sequence[Listed]) -> None:
        world = self._world = export.world
        self._window, self._scale, self._table = export.window, world_scale(world.manifest), block_table(world.manifest)
        self.entries = sorted(entries, key=lambda entry: int(np.prod(entry["size"])))
        self._index, self.mesher = BoxIndex([*map(window_of, self.entries)]), BlockMesher(self._table)
        self._variants, self.unit = block_variants(world.manifest), np.full(3, world.cell_size)
        self.unit[1] = world.block_height
        self._is_instance = np.array([False, *(plant.is_instance for plant in world_species(world.manifest))])
        self._is_paving = np.isin(np.arange(256), [n for n, name in enumerate(world.palette) if name in PAVING])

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

    def faces(self, number: int) -> Array | None:
        """Those of one of `entries`, from the middle of its box's floor, before it was turned."""
        entry, world = self.entries[number], self._world
        ground = self._scale.top_blocks(world.read("height", *(box := window_of(entry).clipped(self._window))))
        rows = slice(max(min(entry["y"], int(ground.min())), 0), entry["y"] + entry["size"][1])
        blocks, states = (world.read(name, *box)[rows] for name in ("blocks", "block_state"))
        y = np.arange(rows.start, rows.start + len(blocks))[:, None, None]
        own = self._own(entry, box, blocks, y, ground) & self._holds(entry, y, ground)
        for other in (self.entries[other] for other in self._index.touching(box) if other < number):
            cells = window_of(other).clipped(box).within(box)
            own[:, *cells] &= ~self._holds(other, y, ground[cells])
        # The engine's ground is smooth, and up to half a block lower. So a wall that stands on it goes one deeper.
        is_foot = own[1:] & ~own[:-1] & (y[:-1] == ground) & (self._table.bulky | self._table.terrain)[blocks[1:]]
        is_foot &= self.mesher.is_cube[blocks[1:]]
        own[:-1] |= is_foot
        blocks[:-1][is_foot], states[:-1][is_foot] = blocks[1:][is_foot], states[1:][is_foot]
        if not own.any():
            return None
        places = np.argwhere(own)[:, [2, 0, 1]] + (box.x, rows.start, box.z)
        sides = self._variants.joined_sides(world, places[:, 0], places[:, 1], places[:, 2], blocks[own])
        voxels = MeshVoxels(places, blocks[own], states[own], sides)
        return self.mesher.faces(voxels, _origin(entry), entry["turn"] // 90)

    def position(self, place: Array) -> dict[str, float]:
        """The export's metres for an x, y and z in blocks, where whole numbers are voxels' corners."""
        x, y, z = (place - (self._window.x + 0.5, self._scale.sea_level + 1 - LIFT, self._window.z + 0.5)) * self.unit
        return {"x": round(float(x), 3), "y": round(float(y) + self._scale.datum, 3), "z": round(float(z), 3)}

    def describe(self, entry: Listed) -> SidecarFields:
        markers = [
            one | self.position(np.array([one["x"] + 0.5, one["y"], one["z"] + 0.5])) for one in entry["markers"]
        ]
        placing = {"rotation": -entry["turn"] % 360, "size": (entry["size"] * self.unit).tolist()}
        facts = {key: value for key, value in entry.items() if key not in ("turn", "hanging")}
        return facts | self.position(_origin(entry)) | placing | {"markers": markers}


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
    models = StructureModels(export, entries)

    def faces_of(number: int) -> Array | None:
        return None if is_road_bridge(models.entries[number]) else models.faces(number)

    for entry, faces in zip(models.entries, export.each(faces_of, range(len(entries))), strict=True):
        if faces is not None:
            yield models.describe(entry), digest(faces), functools.partial(models.mesher.primitives, faces, models.unit)


def write_structures(export: Export, scene: Glb | None = None) -> SidecarFields:
    """Write the models and their table. A `scene` gets a node for each structure too."""
    listed, meshes, entries = list[SidecarFields](), dict[str, int](), export.world.structures(*export.window)
    for row, shape, build in chain(_block_models(export, entries) if entries else (), bridge_models(export, entries)):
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
