"""The ground, the water and the environment with the patches of local reshaping laid over them."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from worldbake_pipeline.bake.plan import Plan
from worldbake_pipeline.bake.stages.rivers import network_record, summarize_network
from worldbake_pipeline.bake.steps.ground import GroundReader, Segments, Waterways
from worldbake_pipeline.bake.steps.spec import code_key, hash_json
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.environment import Environment
from worldbake_pipeline.store.files import StoredFile, put
from worldbake_pipeline.store.format.hdf5 import file_image, read_all
from worldbake_pipeline.store.format.land_patches import read_patch
from worldbake_pipeline.store.reading.network import PATCHED, with_patches
from worldbake_pipeline.store.task_records import TaskRecord, is_stored, load_record, save_record
from worldbake_pipeline.terrain.hydrology.lakes import WaterBodies, zones
from worldbake_pipeline.terrain.hydrology.network import Network
from worldbake_pipeline.terrain.landscape.global_grid import Landscape
from worldbake_pipeline.terrain.reshaping.local_land import PITCH
from worldbake_pipeline.terrain.reshaping.patches import LandPatch, with_lakes
from worldbake_pipeline.terrain.reshaping.splicing import splice

# The environment's fields that follow new land. Caves keep to the old, or their passages would change far and wide.
PATCHED_FIELDS = ("smooth", "ashore", "rainfall", "marsh", "beach", "dunes")
# Cells around its window in which a step reads the land: any step, and the one that erodes a patch.
STEP_HALO, DROPLET_HALO = 32, 128
ASKED_IN = 64  # cells: the lattice on which reads are recorded


class StoredPatch(NamedTuple):
    file: StoredFile
    window: Window  # its own
    box: Window  # around the cells in which it changes the ground, the water or the environment
    lakes: tuple[int, ...]  # the bodies of water that it buries, and 0 for one that it adds


class Reshaping:
    """The source `reshaping`: a world's patches, in order. Each is read when a window first needs it."""

    def __init__(self, folder: Path, stored: Sequence[StoredPatch] = ()) -> None:
        self.folder, self.stored = folder, stored
        self.asked = set[Window]()  # around the windows whose patches were read

    def touching(self, window: Window) -> list[StoredPatch]:
        return [one for one in self.stored if one.box.overlaps(window)]

    def stamp(self, window: Window) -> str:
        """Of the patches that a step may feel in a window."""
        felt = self.touching(window.grown(STEP_HALO)) and self.touching(window.grown(DROPLET_HALO))
        return "".join(one.file.sha256 for one in felt)

    def near(self, window: Window) -> list[LandPatch]:
        self.asked.add(window.snapped(ASKED_IN))
        return [read_patch(self.folder, one.file) for one in self.touching(window)]

    def bodies(self, natural: WaterBodies) -> WaterBodies:
        return with_lakes(natural, [read_patch(self.folder, one.file) for one in self.stored if one.lakes])


def load_reshaping(plan: Plan) -> Reshaping:
    if "reshaping" not in plan.stages:
        return Reshaping(plan.folder)
    record = plan.record("reshaping")
    listed = zip(record.files.values(), record.facts["patches"], strict=True)
    stored = [StoredPatch(file, Window(*window), Window(*box), tuple(lakes)) for file, (window, box, lakes) in listed]
    return Reshaping(plan.folder, stored)


class PatchedGround:
    """A `GroundReader`."""

    def __init__(self, natural: GroundReader, reshaping: Reshaping) -> None:
        self._natural, self._reshaping = natural, reshaping
        self.step, self.spacing, self.has_sea = natural.step, natural.spacing, natural.has_sea
        self.grid_shape = natural.grid_shape

    def __call__(self, window: Window) -> Array:
        heights = self._natural(window)
        for patch in self._reshaping.near(window):
            patch.add_to(heights, window)
        return heights

    def by_patch(self, window: Window) -> Iterator[tuple[LandPatch, GroundReader]]:
        """Each patch that has new land in a window, and the ground as that patch leaves it."""
        folder, stored = self._reshaping.folder, self._reshaping.stored
        for number, one in enumerate(stored):
            is_near = one.box.overlaps(window) and one.window.overlaps(window)
            if is_near and (patch := read_patch(folder, one.file)).touches(window.grown(2 * PITCH)):
                yield patch, PatchedGround(self._natural, Reshaping(folder, stored[: number + 1]))

    def is_reshaped(self, window: Window) -> bool:
        return any(patch.touches(window) for patch in self._reshaping.near(window))


class _PatchedSegments(NamedTuple):
    natural: Segments
    reshaping: Reshaping
    cell_size: float

    def near(self, window: Window) -> Array:
        segments = self.natural.near(window)
        for patch in self.reshaping.near(window):
            segments = patch.segments(segments, window, self.cell_size)
        return segments


def patched_waterways(natural: Waterways, reshaping: Reshaping, cell_size: float) -> Waterways:
    network = dataclasses.replace(natural.network, bodies=reshaping.bodies(natural.network.bodies))
    return Waterways(network, _PatchedSegments(natural.segments, reshaping, cell_size), natural.step)


class _PatchedField:
    """A field of the environment that is sliced like an array."""

    def __init__(self, natural: Environment, name: str, reshaping: Reshaping, every: int) -> None:
        self._field, self._pitch, self._name, self._reshaping = getattr(natural, name), natural.pitch, name, reshaping
        self.shape, self._every = self._field.shape, every

    def __getitem__(self, part: tuple[slice, slice]) -> Array:
        rows, columns = (range(*along.indices(side)) for along, side in zip(part, self.shape, strict=True))
        window, values = Window(columns.start, rows.start, len(columns), len(rows)), np.array(self._field[part])
        for patch in self._reshaping.near(window.scaled(self._pitch)):
            shared = (grid := patch.window.reduced(self._pitch)).clipped(window)
            own = values[shared.within(window)]
            change = patch.environment[self._name][:: self._every, :: self._every][shared.within(grid)]
            np.copyto(own, own + change if self._name == "smooth" else (own + change).clip(0), where=change != 0)
        return values


def patched_environment(natural: Environment, reshaping: Reshaping, every: int = 1) -> Environment:
    """Its grid has one in `every` of the cells that the patches' fields have."""
    fields: dict[str, Any] = {name: _PatchedField(natural, name, reshaping, every) for name in PATCHED_FIELDS}
    return natural._replace(**fields)


def patched_global_grid(plan: Plan, landscape: Landscape, network: Network) -> tuple[Landscape, Network]:
    """For drafts and backdrops."""
    if not (patches := (reshaping := load_reshaping(plan)).near(plan.window)):
        return landscape, network
    step, bodies = landscape.step, reshaping.bodies(network.bodies)
    heights, grid = landscape.heights.copy(), bodies.grid.copy()
    for patch in patches:
        cells = patch.window.reduced(step).within(Window.from_shape(grid.shape))
        middles = np.ix_(*(np.minimum(np.arange(0, side, step) + step // 2, side - 1) for side in patch.window.shape))
        heights[cells] += patch.over(patch.change, patch.window)[1][middles]
        zone = zones(bodies, step, patch.window)[middles]
        grid[cells] = np.where(zone >= network.bodies.levels.size, zone, grid[cells])
    rivers, lakes = splice(network.rivers, network.lakes, patches, plan.recipe.cell_size)
    network = dataclasses.replace(network, rivers={**rivers}, lakes={**lakes}, bodies=WaterBodies(grid, bodies.levels))
    return dataclasses.replace(landscape, heights=heights), network


def patched_network_record(plan: Plan) -> TaskRecord:
    """Like `network_record`. While the streams are kept by tile, the world's readers splice the patches in."""
    record, reshaping = network_record(plan), load_reshaping(plan)
    if not reshaping.stored or (plan.tiers and not plan.joins_streams):
        return record
    natural, size = record.files["network"], plan.recipe.cell_size
    key = f"{plan.key('reshaping')}-{hash_json(code_key(with_patches), natural.sha256)}"
    if not is_stored(plan.folder, key):
        network, attributes = read_all(plan.folder, natural)
        network = with_patches(plan.folder, network, [one.file for one in reshaping.stored], size)
        stored = put(plan.folder, "network", file_image(network, attributes | {PATCHED: 1}))
        facts = record.facts | summarize_network(network, size)
        save_record(plan.folder, key, TaskRecord(files={"network": stored}, facts=facts))
    return load_record(plan.folder, key)
