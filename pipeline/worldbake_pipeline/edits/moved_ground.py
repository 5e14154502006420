"""Comparing the ground and water under logged edits between two bakes, and fitting the log to the new one."""

from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from worldbake_pipeline.base.errors import InputError, StoreError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.edits.boxes import Edit, check_edit
from worldbake_pipeline.edits.surface_update import SURFACE_MAPS, baked_surface_maps, surface_tops
from worldbake_pipeline.fluids.stored import StoredVolume, world_catalogue
from worldbake_pipeline.store import legacy
from worldbake_pipeline.store.format.layers import AS_BAKED
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.store.format.patches import map_cells
from worldbake_pipeline.store.history.edit_log import Entry
from worldbake_pipeline.store.reading.cell_cache import CellCache
from worldbake_pipeline.store.reading.coverage import Coverage
from worldbake_pipeline.store.reading.world import Regions
from worldbake_pipeline.voxels.scale import world_scale

MovedEdits = Literal["carry", "leave"]
Listed = dict[str, Any]  # an edit in a report: its `number` in the log, its keys as `edit`, and what befell it
NO_RISE = np.empty((2, 0), np.int64)


class FittedLog(NamedTuple):
    entries: list[Entry]  # with each edit where it now is, and the ground that it now has
    edits: int
    carried: int
    moved: list[Listed]
    skipped: list[Listed]
    newly_skipped: list[Listed]  # those that the old world has
    unknown: int  # edits whose old ground cannot be read, and may have been another


def _columns(edit: Edit) -> Array:
    """The cell numbers under an edit, from its centre's on."""
    width, _, depth = edit.size
    z, x = np.divmod((np.arange(width * depth) + depth // 2 * width + width // 2) % (width * depth), width)
    return map_cells(edit.x + x, edit.z + z)


class _BakedSurface:
    """A world's ground and water under some edits, as they were before any edit."""

    def __init__(self, folder: Path, manifest: Manifest, edits: Sequence[Edit]) -> None:
        self._coverage = Coverage.of(manifest)
        inside = {edit.columns: edit for edit in edits if self.has(edit)}
        self._cells = np.unique(np.concatenate([np.zeros(1, np.int64), *map(_columns, inside.values())]))
        with closing(Regions.of(folder, manifest)) as regions:
            *now, saved = CellCache(regions).read(self._cells, *SURFACE_MAPS, AS_BAKED)
        scale, (height, surface, kind) = world_scale(manifest), baked_surface_maps(saved, *now)
        levels = scale.top_blocks(np.stack([surface, height]))
        self._tops = np.array([surface_tops(scale, height, surface, kind)[0], *levels], np.int64)

    def has(self, edit: Edit) -> bool:
        return self._coverage.covers(edit.columns)

    def at(self, cells: Array) -> Array:
        """Int [3, cell]: the y of the top solid block, of the top fluid or −1, and of `height` as a log has it."""
        return self._tops[:, self._cells.searchsorted(cells)]


def _compare(edit: Edit, cells: Array, old: Array, new: Array) -> tuple[Listed, Array]:
    """What has moved at the first column where anything has, and the rise of each column."""
    rise, change = new[0] - old[0], Listed()
    afloat = (old[1] >= 0) & (new[1] >= 0) & (edit.y >= old[1])  # as a pier or a raft, which follows the water
    flooded = (old[1] != new[1]) & (np.maximum(old[1] + afloat, new[1]) >= edit.y)
    drained = (old[1] >= 0) & (old[1] == edit.y - 1) & (new[1] < old[1])
    if len(moved := np.flatnonzero((rise != 0) | flooded | drained)):
        was, now = old[:, moved[0]].tolist(), new[:, moved[0]].tolist()
        change = {"ground_was": was[0], "ground": now[0]}
        if was[1] != now[1]:
            change |= {"water_was": was[1] if was[1] >= 0 else None, "water": now[1] if now[1] >= 0 else None}
    return change, np.stack([cells, np.where(afloat, new[1] - old[1], rise)])


def _misfits(folder: Path, manifest: Manifest, edits: Sequence[Edit]) -> dict[int, str]:
    """Why a world cannot take an edit, by the edit's index."""
    causes, catalogue = dict[int, str](), world_catalogue(manifest)
    with closing(Regions.of(folder, manifest)) as regions:
        volume = StoredVolume(regions, world_scale(manifest))
        for index, edit in enumerate(edits):
            try:
                check_edit(edit, volume, catalogue)
            except InputError as error:
                causes[index] = str(error).removeprefix("edit: ")
    return causes


def _keys(edit: Edit) -> dict[str, Any]:
    return edit.model_dump(mode="json", exclude_defaults=True)


def _carry(folder: Path, edits: Sequence[Edit], rises: Sequence[Array], tall: int) -> list[Edit]:
    from worldbake_pipeline.edits.builds import carry_builds  # slow to import

    carried = carry_builds(edits, rises, tall)
    for number, (was, now) in enumerate(zip(edits, carried, strict=True), 1):
        if now.y < 0 or now.y + now.size[1] > tall >= was.y + was.size[1]:
            raise InputError(
                f"{folder}: nothing was published: edit {number:,}, at {was.x},{was.y},{was.z}, would be carried "
                f"to y={now.y}, out of the world. Raise voxels.height, or pass --moved-edits leave."
            )
    return carried


def _with_edits(entries: Sequence[Entry], edits: Sequence[Edit], grounds: Sequence[int | None]) -> list[Entry]:
    rows = zip(map(_keys, edits), grounds, strict=True)

    def rewritten(logged: dict[str, Any]) -> dict[str, Any]:
        own = [next(rows) for _ in logged["edits"]]
        return logged | {"edits": [row[0] for row in own], "ground": [row[1] for row in own]} if own else logged

    return [list(map(rewritten, entry)) for entry in entries]


def _ground_keys(manifest: Manifest) -> Any:
    """A world's recipe without `area`, which changes no cell."""
    return legacy.without_nulls(manifest.recipe | {"area": None})


def fit_log(folder: Path, entries: Sequence[Entry], old: Manifest | None, new: Manifest, carry: bool) -> FittedLog:
    """Fit the log of the world `old` to the bake `new`. Nothing is written.

    Where `old` is lost or damaged, only the ground that was logged under an edit's centre can be compared.
    """
    passes = [logged for entry in entries for logged in entry]
    edits = [Edit.model_validate(keys) for logged in passes for keys in logged["edits"]]
    grounds = [ground for logged in passes for ground in logged.get("ground") or [None] * len(logged["edits"])]
    before, after = None, _BakedSurface(folder, new, edits)
    with suppress(StoreError):
        before = _BakedSurface(folder, old, edits) if old else None
    other_recipe = old is not None and _ground_keys(old) != _ground_keys(new)
    moved, rises, unknown = list[Listed](), [NO_RISE] * len(edits), 0
    for index, (edit, logged) in enumerate(zip(edits, list(grounds), strict=True)):
        if not after.has(edit):
            continue
        now, change = after.at(cells := _columns(edit)), Listed()
        grounds[index] = ground = int(now[2, 0])
        if before and before.has(edit):
            change, rises[index] = _compare(edit, cells, before.at(cells), now)
        else:
            unknown += other_recipe or (old is None and logged is None)
            if logged is not None:
                rises[index] = np.array([[cells[0]], [ground - logged]])
                change = {"ground_was": logged, "ground": ground} if ground != logged else {}
        if change:
            moved.append({"number": index + 1, "edit": _keys(edit), **change})
    placed = _carry(folder, edits, rises, new.voxel_height) if carry and moved else edits
    for index, (was, edit) in enumerate(zip(edits, placed, strict=True)):
        if not after.has(edit) and (logged := grounds[index]) is not None:
            grounds[index] = logged + edit.y - was.y
    misfits, lacked = _misfits(folder, new, placed), _misfits(folder, old, edits) if old else {}
    skipped = [{"number": index + 1, "edit": _keys(placed[index]), "cause": cause} for index, cause in misfits.items()]
    return FittedLog(
        entries=_with_edits(entries, placed, grounds),
        edits=len(edits),
        carried=sum(was is not edit for was, edit in zip(edits, placed, strict=True)),
        moved=moved,
        skipped=skipped,
        newly_skipped=[one for one, index in zip(skipped, misfits, strict=True) if index not in lacked],
        unknown=unknown,
    )
