"""The editor: it applies passes to a revision in memory, and turns them into one commit."""

import dataclasses
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.edits.baked_foliage import BakedFoliage
from worldbake_pipeline.edits.boxes import Edit, apply_edits
from worldbake_pipeline.edits.plant_update import PlantUpdater
from worldbake_pipeline.edits.splat_update import ShadingUpdater
from worldbake_pipeline.edits.surface_update import Change, Solids, SurfaceUpdater
from worldbake_pipeline.fluids.catalogue import compile_rules
from worldbake_pipeline.fluids.frames import MAX_WATCHED, Frame, Watch, make_frame, run_watched
from worldbake_pipeline.fluids.rule import distinct, pack_keys, unpack_keys
from worldbake_pipeline.fluids.settling import FluidRun, run_to_rest
from worldbake_pipeline.fluids.stored import StoredVolume, is_active, world_catalogue
from worldbake_pipeline.fluids.volume import NO_KEYS
from worldbake_pipeline.store.format.commits import Commit, Delta
from worldbake_pipeline.store.format.journal import read_journal, write_journal
from worldbake_pipeline.store.format.layers import ALTERED, AS_BAKED, EDIT_LAYERS, VOXEL_LAYERS
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.store.format.patches import Patch, map_cells, piece_position, voxel_cells
from worldbake_pipeline.store.history import edit_log
from worldbake_pipeline.store.reading.cell_cache import CellCache
from worldbake_pipeline.store.reading.life import block_table
from worldbake_pipeline.store.reading.world import Regions
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY
from worldbake_pipeline.voxels.blocks import BLOCK_TYPE, block_of, level_of, variant_of
from worldbake_pipeline.voxels.scale import world_scale

ELEVATION_LAYERS = ("height", "water_surface")  # the summary's `lowest` and `highest` must hold all of their values
CACHED_CHUNKS = 512  # kept between commits: 32 MB
# (folder, current revision, commit) → the new revision
CommitWriter = Callable[[Path, Manifest, Commit], Manifest]


@dataclass(frozen=True)
class Settlement:
    """What a pass did to a world."""

    revision: int  # the revision with the result, which is new only if something changed
    chunks: tuple[tuple[int, int, int], ...]  # the (cx, cy, cz) of each changed chunk
    voxels: int  # how many changed
    at_rest: bool
    pending: int  # cells in the journal, where the next pass resumes
    ticks: int
    spilled: int  # dry columns that became wet
    renewed: int  # cells that renewal made sources
    repeats: bool  # the fluids have entered a cycle, and will not come to rest
    frames: tuple[Frame, ...] = field(default=(), kw_only=True)  # its changes step by step, if it was watched


class _Pass(NamedTuple):
    edits: Sequence[Edit]
    change: Change
    run: FluidRun
    ticks: int
    watch: Watch | None
    frames: list[Frame]
    has_effect: bool  # whether it changed a voxel or the journal


class _TrackingVolume(StoredVolume):
    """A volume that records each cell's old state when it is set."""

    def __init__(self, regions: Regions, manifest: Manifest) -> None:
        super().__init__(regions, world_scale(manifest))
        self._old_states: list[Patch] = []

    def put(self, keys: Array, states: Array) -> None:
        self._old_states.append(Patch(keys, self.get(keys)))
        if len(self._old_states) > 256:
            self._old_states = [Patch.latest(self._old_states[::-1])]
        super().put(keys, states)

    def change(self, checkpoint: bool = True) -> Change:
        """The difference since the last checkpoint. By default this call is the next checkpoint."""
        keys, old = Patch.latest(self._old_states[::-1]) if self._old_states else (NO_KEYS, NO_KEYS)
        self._old_states = [] if checkpoint else self._old_states
        return Change(keys, old, self.get(keys)).differing()


def journal_keys(folder: Path, manifest: Manifest) -> Array:
    """The keys of the cells in the world's journal."""
    return pack_keys(*read_journal(folder, manifest).T)


def _voxel_layers(voxels: Change) -> dict[str, Change]:
    """Split a change of states, by key, into changes of each voxel layer, by cell number."""
    order = np.argsort(cells := voxel_cells(*unpack_keys(voxels.cells)))
    cells, states = cells[order], np.stack([voxels.old, voxels.new])[:, order]
    parts = (Change(cells, *part(states).astype(BLOCK_TYPE)).differing() for part in (block_of, level_of, variant_of))
    return {name: change for name, change in zip(VOXEL_LAYERS, parts, strict=True) if len(change.cells)}


def _chunks_of(keys: Array) -> tuple[tuple[int, int, int], ...]:
    if len(keys) == 1:
        return (piece_position(int(voxel_cells(*unpack_keys(keys.item())))),)
    pieces = np.unique(voxel_cells(*unpack_keys(keys)) >> 16)
    return tuple(sorted(piece_position(piece << 16) for piece in pieces.tolist()))


def edit_centres(edits: Sequence[Edit]) -> Array:
    """Int [2, edit]: the x and z of each edit's middle column."""
    return np.array([(edit.x + edit.size[0] // 2, edit.z + edit.size[2] // 2) for edit in edits]).T


class Editor:
    """Not thread-safe. Nothing is stored before `commit`. Discard it after any error except InputError."""

    def __init__(self, folder: Path, manifest: Manifest, journal: Array | None = None) -> None:
        """Pass the keys of the revision's `journal` if they have been read already."""
        self.folder, self.manifest, self.regions = folder, manifest, Regions.of(folder, manifest)
        self.catalogue, self.volume = world_catalogue(manifest), _TrackingVolume(self.regions, manifest)
        self.rules, self._maps = compile_rules(self.catalogue), CellCache(self.regions)
        table, foliage = block_table(manifest), BakedFoliage(manifest, self._maps)
        solids = Solids(table.terrain, table.bulky, foliage.blocks, "cave_mouth" in manifest.layers)
        self.surface = SurfaceUpdater(self._maps, self.volume, solids)
        self._plants = PlantUpdater(manifest, self._maps, self.volume, table, foliage)
        self.shading = ShadingUpdater(manifest, self._maps, self.regions.coverage)
        self._fingerprint = manifest.fingerprint()
        self.pending = journal_keys(folder, manifest) if journal is None else journal
        self._clock = manifest.journal.tick if manifest.journal else 0
        self._passes: list[_Pass] = []

    def move_to(self, manifest: Manifest) -> None:
        """Switch to a revision with the same contents as this editor: its last commit, perhaps compacted."""
        earlier, self.manifest, self.regions = self.regions, manifest, Regions.of(self.folder, manifest, self.regions)
        if earlier.maps.stored is not self.regions.maps.stored:
            earlier.close()
        self._fingerprint = manifest.fingerprint()
        self._maps.move_to(self.regions)
        self.volume.rebase(self.regions)
        self.volume.release(CACHED_CHUNKS)

    def close(self) -> None:
        self.regions.close()

    def run(
        self,
        edits: Sequence[Edit],
        ticks: float = math.inf,
        *,
        max_updates: float = math.inf,
        watch: Watch | None = None,
        restless: Array = NO_KEYS,
    ) -> None:
        """Run a pass: apply all the edits or none, then settle from their neighbours, the journal and `restless`."""
        if watch not in (None, "ticks", "sweeps"):
            raise InputError(f"watch: must be ticks or sweeps (got {watch!r:.60})")
        if watch and sum(math.prod(edit.size) for edit in edits) > MAX_WATCHED:
            raise InputError(f"watch: the edits set more than the limit of {MAX_WATCHED:,} voxels for that")
        woken, run, frames = apply_edits(self.volume, self.catalogue, list(edits)), FluidRun(clock=self._clock), []
        if watch and len((made := self.volume.change(checkpoint=False)).cells):
            frames.append(make_frame(0, made.cells, made.new))
        if is_active(self.manifest):
            start = self.volume, self.rules, np.concatenate([woken, restless, self.pending]), self._clock
            if watch:
                run, steps = run_watched(*start, ticks, max_updates, watch)
                frames += steps
            else:
                run = run_to_rest(*start, ticks, max_updates)
        self.end_pass(edits, run, run.clock - self._clock, watch, frames)

    def end_pass(
        self, edits: Sequence[Edit], run: FluidRun, ticks: int, watch: Watch | None = None, frames: Sequence[Frame] = ()
    ) -> None:
        """Record everything set in `volume` since the last pass as one pass."""
        pending = distinct(run.pending[self.volume.contains(run.pending)]) if len(run.pending) else NO_KEYS
        change, clock = self.volume.change(), run.clock if len(pending) else 0
        has_effect = bool(len(change.cells)) or clock != self._clock or not np.array_equal(pending, self.pending)
        self._passes.append(_Pass(edits, change, run._replace(pending=pending), ticks, watch, list(frames), has_effect))
        self.pending, self._clock = pending, clock

    def _log_entry(self, passes: Sequence[_Pass]) -> edit_log.Entry:
        every = [edit for one in passes for edit in one.edits]
        grounds = iter(self.surface.baked_ground(*edit_centres(every)).tolist() if every else ())
        return [
            {
                "edits": [edit.model_dump(mode="json", exclude_defaults=True) for edit in one.edits],
                "ground": [next(grounds) for _ in one.edits],
                **({"ticks": one.ticks} if len(one.run.pending) else {}),
                **({"watch": one.watch} if one.watch else {}),
            }
            for one in passes
        ]

    def _build_commit(self, passes: Sequence[_Pass], layers: dict[str, Change]) -> Commit:
        manifest, entry = self.manifest, self._log_entry(passes)
        journal = write_journal(self.folder, np.stack(unpack_keys(self.pending), axis=1), self._clock)
        deltas = {name: Delta.of(*change) for name, change in layers.items()}
        digest = xxhash.xxh3_64(repr((self._fingerprint, entry, list(deltas), journal)).encode())
        for delta in deltas.values():
            digest.update(delta.gaps + delta.new)
        span = [manifest.summary["lowest"], manifest.summary["highest"]]
        for values in (layers[name].new for name in ELEVATION_LAYERS if name in layers):
            span += [float(np.fmin.reduce(values, initial=span[0])), float(np.fmax.reduce(values, initial=span[0]))]
        return Commit(
            revision=manifest.revision + 1,
            parent=self._fingerprint,
            fingerprint=digest.hexdigest(),
            time=time.time(),
            log=edit_log.count_entry(manifest.log, entry),
            edit_log=edit_log.log_name(manifest) or edit_log.new_name(),
            journal=journal.model_dump() if journal else None,
            heights={"lowest": min(span), "highest": max(span)},
            passes=entry,
            frames=[
                {"watch": one.watch, "frames": list(map(dataclasses.asdict, one.frames))}
                for one in passes
                if one.frames
            ],
            deltas=deltas,
        )

    def stale_maps(self, columns: Array) -> dict[str, Change]:
        """How the maps of some sorted cells must change to agree with the voxels; empty if no reader would see it."""
        if not len(columns := columns[self._maps.read(columns, ALTERED)[0] > 0]):
            return {}
        layers = self.surface.rescan(columns)
        layers |= self.shading.update(layers) | self._plants.update_columns(layers, columns, columns, columns)
        return layers if layers.keys() - EDIT_LAYERS.keys() else {}

    def edited_columns(self, cells: Array) -> Array:
        """Whether edits have changed the surface maps of each of some map cells."""
        return self._maps.read(cells, AS_BAKED)[0][:, 2] > 0

    def commit_maps(self, layers: dict[str, Change], store: CommitWriter) -> None:
        """Give `store` a commit that has no passes, and changes only maps."""
        self.move_to(store(self.folder, self.manifest, self._build_commit([], layers)))

    def commit(self, store: CommitWriter) -> list[Settlement]:
        """Give the passes so far to `store` as one commit, if any had an effect. Returns each pass's result."""
        commit, done = self.prepare_commit()
        self.move_to(store(self.folder, self.manifest, commit) if commit else self.manifest)
        return done

    def prepare_commit(self) -> tuple[Commit | None, list[Settlement]]:
        """The commit of the passes so far, if any had an effect, and their results. Store it, then call `move_to`."""
        passes, self._passes, layers, wetted = self._passes, [], dict[str, Change](), NO_KEYS
        if effective := [one for one in passes if one.has_effect]:
            keys, old = Patch.latest([Patch(one.change.cells, one.change.old) for one in reversed(effective)])
            if len((voxels := Change(keys, old, self.volume.get(keys)).differing()).cells):
                layers = _voxel_layers(voxels) | self.surface.update(voxels)
                layers |= self.shading.update(layers) | self._plants.update(voxels, layers)
            if kinds := layers.get("water_kind"):
                wetted = kinds.cells[kinds.old == DRY]
        commit = self._build_commit(effective, layers) if effective else None
        revision, done = (commit or self.manifest).revision, []
        for one in reversed(passes):  # a column that became wet counts for the last pass that touched it
            spilled = 0
            if len(wetted):
                x, _, z = unpack_keys(one.change.cells)
                own = np.isin(wetted, map_cells(x, z))
                spilled, wetted = int(own.sum()), wetted[~own]
            run, keys = one.run, one.change.cells
            figures = len(keys), not len(run.pending), len(run.pending), one.ticks, spilled, run.renewed, run.repeats
            done.append(Settlement(revision, _chunks_of(keys), *figures, frames=tuple(one.frames)))
        return commit, done[::-1]
