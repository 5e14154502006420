"""Edits that set boxes of voxels: validating and applying them, and finding the cells that they wake."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field, ValidationError, model_validator

from worldbake_pipeline.base import documents
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.base.settings import Settings
from worldbake_pipeline.base.validation import to_input_error
from worldbake_pipeline.fluids.catalogue import Catalogue
from worldbake_pipeline.fluids.rule import NEAR, SIDES, UP, distinct, pack_keys
from worldbake_pipeline.fluids.volume import NO_KEYS, Volume
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.layers import CHUNK
from worldbake_pipeline.voxels.blocks import SOURCE, block_of, level_of, state_of, with_variant

MAX_EDITS, MAX_VOXELS = 10_000, 1 << 20
# Offsets from an edited voxel to each voxel whose next state may depend on it, and which must therefore be woken.
WAKE_OFFSETS = np.array([*-NEAR, -2 * UP, *(SIDES - UP)])

Coordinate = Annotated[int, Field(ge=0, lt=1 << 20)]
Extent = Annotated[int, Field(ge=1, le=MAX_VOXELS)]


class Edit(Settings):
    """Set a box of voxels to a block or a fluid, or remove the sources in it."""

    x: Coordinate
    y: Coordinate
    z: Coordinate
    size: tuple[Extent, Extent, Extent] = Field((1, 1, 1), description="Voxels along x, y and z.")
    block: str | None = Field(
        None, max_length=400, description="A fluid, air, or a block with any properties: oak_stairs[facing=east]."
    )
    level: int | None = Field(None, ge=1, le=SOURCE, description="For a fluid: 1 to 7 flowing. Unset or 8: a source.")
    remove_sources: bool = Field(False, description="In place of `block`: turn sources to air, and leave the rest.")

    @model_validator(mode="after")
    def _one_action(self) -> "Edit":
        if self.remove_sources == (self.block is not None):
            raise ValueError("needs either block or remove_sources")
        return self

    @property
    def columns(self) -> Window:
        return Window(self.x, self.z, self.size[0], self.size[2])


Edits = Iterable[Edit | Mapping[str, Any]]


def read_edits(edits: Edits, origin: str = "edits") -> list[Edit]:
    """Validate a batch of edits. Error messages start with `origin`."""
    if isinstance(edits, str | Mapping | Edit) or not isinstance(edits, Iterable):
        raise InputError(f"{origin}: must be a list of edits")
    found, voxels = list[Edit](), 0
    for number, edit in enumerate(edits):
        try:
            found.append(Edit.model_validate(edit))
        except ValidationError as error:
            raise to_input_error(error, f"{origin}: {number}", Edit, noun="field") from None
        voxels += math.prod(found[-1].size)
        if number >= MAX_EDITS or voxels > MAX_VOXELS:
            raise InputError(f"{origin}: more than the limit of {MAX_EDITS:,} edits or {MAX_VOXELS:,} voxels at once")
    return found


def read_edit_file(path: Path) -> list[Edit]:
    if path.suffix.lower() not in documents.SUFFIXES:
        raise InputError(f"{path}: the name must end in one of {', '.join(documents.SUFFIXES)}")
    if set(document := documents.read(path)) != {"edits"}:
        raise InputError(f"{path}: must hold a list called edits, and nothing else")
    return read_edits(document["edits"], f"{path}: edits")


def _edit_state(edit: Edit, catalogue: Catalogue, where: str) -> int:
    block = "air" if edit.block is None else edit.block
    try:
        number, variant = catalogue.block_ids.require(block)
    except InputError as error:
        raise InputError(f"{where}: block: {error}") from None
    block = catalogue.palette[number]
    if edit.level and block not in catalogue.fluids:
        raise InputError(f"{where}: level: only a fluid has one, and {block} is not a fluid")
    return with_variant(state_of(number, (edit.level or SOURCE) if block in catalogue.fluids else 0), variant)


def _edit_spans(edit: Edit, volume: Volume, where: str) -> list[range]:
    corner, limits = (edit.x, edit.y, edit.z), (volume.window.east, volume.voxel_height, volume.window.south)
    spans = [range(start, start + size) for start, size in zip(corner, edit.size, strict=True)]
    for axis, span, limit in zip("xyz", spans, limits, strict=True):
        if span.stop > limit:
            raise InputError(f"{where}: {axis}: reaches {span.stop - 1}, and the world ends at {limit - 1}")
    if volume.coverage:
        volume.coverage.require(edit.columns)
    return spans


def check_edit(edit: Edit, volume: Volume, catalogue: Catalogue) -> None:
    """Raise InputError if the edit reaches outside the baked world, or names a block that its palette lacks."""
    _edit_state(edit, catalogue, "edit")
    _edit_spans(edit, volume, "edit")


def _edit_keys(edit: Edit, volume: Volume, where: str) -> Array:
    spans = _edit_spans(edit, volume, where)
    across, up, down = (range(span[0] // CHUNK, span[-1] // CHUNK + 1) for span in spans)
    for index in ((y, z, x) for y in up for z in down for x in across):
        if not volume.available(index):
            raise InputError("{0}: the chunk ({3}, {1}, {2}) is not loaded".format(where, *index))
    if edit.size == (1, 1, 1):
        return np.array([pack_keys(edit.x, edit.y, edit.z)])
    z, x, y = np.ix_(spans[2], spans[0], spans[1])
    return pack_keys(x, y, z).ravel()


def apply_edits(volume: Volume, catalogue: Catalogue, edits: list[Edit]) -> Array:
    """Apply the edits in order, or none if any is invalid. Returns the keys of the cells to wake."""
    checked = [
        (edit, _edit_state(edit, catalogue, f"edits: {number}"), _edit_keys(edit, volume, f"edits: {number}"))
        for number, edit in enumerate(edits)
    ]
    changed = [NO_KEYS]
    for edit, state, keys in checked:
        before = volume.get(keys)
        changed.append(keys[level_of(before) == SOURCE if edit.remove_sources else before != state])
        volume.put(changed[-1], np.full(len(changed[-1]), state))
        if level_of(state):  # a tall plant is not left standing on a fluid
            plants = np.array(catalogue.plant_ids)
            changed.append(volume.uproot(keys[np.isin(block_of(before), plants)], plants)[0])
    return cells_to_wake(np.concatenate(changed))


def cells_to_wake(keys: Array) -> Array:
    """The cells whose next state may depend on these. A large set is done one offset at a time, to bound memory."""
    if len(keys) < 4096:
        return distinct(keys + WAKE_OFFSETS[:, None])
    woken = NO_KEYS
    for offset in WAKE_OFFSETS:
        woken = distinct(woken, keys + offset)
    return woken
