"""Stepping fluids as a running game does, over a window of a world or over arrays."""

import itertools
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Self

import numpy as np

from worldbake_pipeline.base.bundled import default_palette
from worldbake_pipeline.base.documents import normalize_document
from worldbake_pipeline.base.errors import InputError, StoreError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.edits.boxes import Edit, Edits, apply_edits, read_edits
from worldbake_pipeline.edits.editor import Editor, Settlement, journal_keys
from worldbake_pipeline.edits.passes import check_integer, lock_world, tick_budget
from worldbake_pipeline.fluids.catalogue import Catalogue, compile_rules
from worldbake_pipeline.fluids.queries import Queries
from worldbake_pipeline.fluids.rule import restless_candidates, unpack_keys
from worldbake_pipeline.fluids.settling import FluidRun, run_to_rest
from worldbake_pipeline.fluids.stepping import BUDGET, CAPACITY, MAX_CHANGES, Stepper
from worldbake_pipeline.fluids.stored import StoredVolume, is_active
from worldbake_pipeline.fluids.volume import Volume
from worldbake_pipeline.grids.window import Window, enclosing
from worldbake_pipeline.recipe.fluid_library import load_definitions
from worldbake_pipeline.store.format.layers import CHUNK, ChunkIndex
from worldbake_pipeline.store.format.manifest_files import read_manifest
from worldbake_pipeline.store.history.compaction import compact, prepare_for_commits, publish_compacted
from worldbake_pipeline.store.reading.world import World, open_world, regions_of
from worldbake_pipeline.voxels.blocks import BLOCK_TYPE, SOURCE

MAX_ARGUMENT = 1 << 31


def make_catalogue(definitions: Mapping[str, Any] | None = None, palette: Sequence[str] | None = None) -> Catalogue:
    """Water and molten, with `definitions` merged over them as in a recipe. The palette defaults to a bake's."""
    if not isinstance(definitions, Mapping | None):
        raise InputError("definitions: must map each fluid's name to its keys")
    return Catalogue(
        load_definitions(normalize_document(definitions or {}, "definitions")), palette or default_palette()
    )


def _check_scene(blocks: Array, meta: Array, catalogue: Catalogue) -> Array:
    """Validate both arrays, and return a copy of them as one [2, y, z, x] array."""
    blocks, meta = np.asarray(blocks), np.asarray(meta)
    if blocks.ndim != 3 or blocks.shape != meta.shape or not blocks.size or max(blocks.shape) > 1 << 15:
        raise InputError("blocks and water_meta: must be [y, z, x] arrays of one shape, at most 32,768 a side")
    for name, values, most in (("blocks", blocks, len(catalogue.palette) - 1), ("water_meta", meta, SOURCE)):
        if values.dtype.kind not in "iu" or values.min() < 0 or values.max() > most:
            raise InputError(f"{name}: must hold whole numbers from 0 to {most}")
    if (np.isin(blocks, [catalogue.palette.index(name) for name in catalogue.fluids]) != (meta > 0)).any():
        raise InputError("water_meta: must be above 0 where blocks holds a fluid, and nowhere else")
    return np.array([blocks, meta], BLOCK_TYPE)


def _positions(keys: Array) -> Array:
    return np.stack(unpack_keys(keys), axis=1)


class Simulation(Queries):
    """A window of a world, widened to whole chunks. Everything outside is unknown, and flow waits at its edge.

    In a partly baked world it shrinks to the bounds of its baked regions, and unbaked land is a wall.

    It starts from the world's journal, with its clock at 0. With `loaded=False` it has no chunks until
    `load` brings them. `capacity` bounds the queue. Nothing reaches the world before `save`.
    """

    def __init__(
        self,
        world: World,
        x: int = 0,
        z: int = 0,
        width: int | None = None,
        depth: int | None = None,
        *,
        loaded: bool = True,
        capacity: int = CAPACITY,
    ) -> None:
        whole = world.manifest.window
        x, z = check_integer("x", x, 0, whole.width - 1), check_integer("z", z, 0, whole.depth - 1)
        width = whole.width - x if width is None else check_integer("width", width, 1, whole.width - x)
        depth = whole.depth - z if depth is None else check_integer("depth", depth, 1, whole.depth - z)
        super().__init__(world)
        window, coverage = Window(x, z, width, depth).snapped(CHUNK).clipped(whole), regions_of(world).coverage
        if not coverage.parts(window):
            coverage.require(window)
        self._start(enclosing(coverage.parts(window)), loaded, capacity)
        self.active = is_active(world.manifest)
        self._journal = journal_keys(world.path, world.manifest)
        self._wake(self._journal)

    @classmethod
    def from_arrays(
        cls,
        blocks: Array,
        water_meta: Array,
        catalogue: Catalogue | None = None,
        *,
        active: bool = True,
        capacity: int = CAPACITY,
    ) -> Self:
        """A standalone world, copied from two [y, z, x] arrays. Every cell that is not at rest starts awake."""
        self = cls.__new__(cls)
        self._world, self.catalogue, self.active = None, catalogue or make_catalogue(), active
        scene = _check_scene(blocks, water_meta, self.catalogue)

        def load(index: ChunkIndex, out: Array) -> None:
            part = scene[:, *(slice(CHUNK * at, CHUNK * (at + 1)) for at in index)]
            out[...] = 0
            out[*map(slice, part.shape)] = part

        self._volume = Volume(Window(0, 0, scene.shape[3], scene.shape[2]), scene.shape[1], load)
        self._start(self._volume.window, True, capacity)
        self._wake(restless_candidates(scene[0], scene[1], self._rules.kinds, 0, 0))
        return self

    def _start(self, window: Window, loaded: bool, capacity: int) -> None:
        self.window, self._chunks = window, window.reduced(CHUNK)
        self._chunks_tall = -(-self._volume.voxel_height // CHUNK)
        self._loaded, self._load_overrides = loaded, dict[ChunkIndex, bool]()
        self._volume.available = lambda index: self._inside(index) and self._load_overrides.get(index, self._loaded)
        self._rules, self._edits = compile_rules(self.catalogue), list[Edit]()
        self._stepper = Stepper(self._volume, self._rules, check_integer("capacity", capacity, 1, MAX_ARGUMENT))
        self._saved_at = 0

    def _inside(self, index: ChunkIndex) -> bool:
        (y, z, x), chunks = index, self._chunks
        return 0 <= y < self._chunks_tall and chunks.z <= z < chunks.south and chunks.x <= x < chunks.east

    def _wake(self, keys: Array) -> None:
        if self.active:
            self._stepper.wake(keys)

    def _set_loaded(self, cx: int, cy: int, cz: int, loaded: bool) -> None:
        cx, cy, cz = (check_integer("chunk", at, 0, MAX_ARGUMENT) for at in (cx, cy, cz))
        if not self._inside((cy, cz, cx)):
            raise InputError(f"chunk: ({cx}, {cy}, {cz}) is outside the simulator's window")
        self._load_overrides[cy, cz, cx] = loaded

    def load(self, cx: int, cy: int, cz: int) -> None:
        """Load a chunk, and wake the cells that waited for it."""
        self._set_loaded(cx, cy, cz, True)
        self._stepper.retry()

    def unload(self, cx: int, cy: int, cz: int) -> None:
        """Make a chunk unknown again. Its changes and its pending cells are kept."""
        self._set_loaded(cx, cy, cz, False)
        self._volume.release()

    def edit(self, edits: Edits) -> None:
        """Apply all of the edits or none, and wake their neighbours."""
        made = read_edits(edits)
        self._wake(apply_edits(self._volume, self.catalogue, made))
        self._edits += made if self._world else ()

    def set(self, x: int, y: int, z: int, block: str, level: int | None = None) -> None:
        """Set one voxel. A fluid without a level is a source."""
        self.edit([{"x": x, "y": y, "z": z, "block": block, "level": level}])

    def sweep(self, max_changes: int = MAX_CHANGES) -> Array:
        """Step every fluid once, from the top down. Returns int64 [cells, 3]: the x, y and z of each changed cell.

        Changes beyond `max_changes` wait for the next sweep.
        """
        return _positions(self._stepper.sweep(check_integer("max_changes", max_changes, 1, MAX_ARGUMENT)))

    def tick(self, budget: int = BUDGET) -> Array:
        """One tick of 1/40 s, deciding at most `budget` cells. Returns the changed cells, as `sweep` does."""
        return _positions(self._stepper.tick(check_integer("budget", budget, 1, MAX_ARGUMENT)))

    def settle(self, ticks: int | None = None) -> int:
        """Run to rest as a bake does, or for at most `ticks`. Returns the number of cell updates."""
        run = run_to_rest(self._volume, self._rules, self._stepper.pending(), self.clock, tick_budget(ticks))
        self._stepper.clear()
        self._stepper.clock = run.clock
        self._wake(run.pending)
        return run.updates

    @property
    def clock(self) -> int:
        """Ticks since it was opened."""
        return self._stepper.clock

    @property
    def queued(self) -> int:
        """Cells in the queue."""
        return self._stepper.queued

    @property
    def busy(self) -> bool:
        """Whether stepping can change anything with the chunks that are loaded."""
        return self._stepper.busy

    @property
    def at_rest(self) -> bool:
        """Whether it is not busy, and no cell waits for a chunk."""
        return not (self.busy or len(self._stepper.waiting))

    def read(self) -> tuple[Array, Array]:
        """Copies of the window's blocks and water_meta, each uint8 [y, z, x]. All of its chunks must be loaded."""
        chunks = self._chunks
        if self._volume.coverage:
            self._volume.coverage.require(self.window)
        out = np.empty((2, self._chunks_tall * CHUNK, chunks.depth * CHUNK, chunks.width * CHUNK), BLOCK_TYPE)
        for y, z, x in itertools.product(range(self._chunks_tall), range(chunks.depth), range(chunks.width)):
            if (pair := self._volume.chunk((y, z + chunks.z, x + chunks.x))) is None:
                raise InputError(f"the chunk ({x + chunks.x}, {y}, {z + chunks.z}) is not loaded")
            out[:, *(slice(CHUNK * at, CHUNK * (at + 1)) for at in (y, z, x))] = pair[:2]
        blocks, meta = out[:, : self._volume.voxel_height, : self.window.depth, : self.window.width]
        return blocks, meta

    def _saved(self, folder: Path) -> None:
        """Called after each save, under the writer's lock."""

    def save(self) -> Settlement:
        """Publish the changed chunks and the journal as one revision. If it fails, neither advances."""
        if self._world is None or not isinstance(self._volume, StoredVolume):
            raise InputError("save: this simulator was made from arrays, and has no world")
        folder, opened = self._world.path, self._world.manifest
        with lock_world(folder):
            manifest = read_manifest(folder)
            if manifest.revision != opened.revision or manifest.fingerprint() != opened.fingerprint():
                raise StoreError(
                    f"{folder}: is now at revision {manifest.revision}, and this simulator started from "
                    f"{opened.revision}. Open the world again."
                )
            with closing(Editor(folder, compact(folder, prepare_for_commits(folder)), self._journal)) as editor:
                for keys, _, states in map(self._volume.difference, self._volume.changed()):
                    editor.volume.put(keys, states)
                editor.end_pass(self._edits, FluidRun(self._stepper.pending(), self.clock), self.clock - self._saved_at)
                (done,), self._journal = editor.commit(publish_compacted), editor.pending
            self._world = open_world(folder)
            self._saved(folder)
        self._volume.rebase(regions_of(self._world))
        self._edits, self._saved_at = [], self.clock
        return done
