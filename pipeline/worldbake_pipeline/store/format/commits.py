"""A commit is the change that edits make from one revision to the next: the cells that differ, before and after.

Each starts as its own file in `pending/`, whose creation publishes it. Compaction packs them into one file in
`history/`. Both kinds of file are gzip, with a line of JSON for each commit.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from worldbake_pipeline.base.errors import StoreError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.store import files
from worldbake_pipeline.store.format.layers import BUILT_IN_LAYERS
from worldbake_pipeline.store.format.patches import Overlay, Patch

PENDING, HISTORY = "pending", "history"


class Delta(BaseModel):
    """The cells of one layer that a commit changes, as little-endian arrays."""

    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    gaps: bytes  # int64: each cell's number minus the previous one, which compresses well
    old: bytes
    new: bytes

    @classmethod
    def of(cls, cells: Array, old: Array, new: Array) -> "Delta":
        gaps = cells.copy()
        gaps[1:] -= cells[:-1]
        return cls(gaps=gaps.tobytes(), old=old.tobytes(), new=new.tobytes())

    def patch(self, name: str, undo: bool) -> Patch:
        layer = BUILT_IN_LAYERS[name]
        values = np.frombuffer(self.old if undo else self.new, layer.dtype).reshape(-1, *layer.channel_shape)
        return Patch(np.frombuffer(self.gaps, np.int64).cumsum(), values)


class Receipt(BaseModel):
    """What the service answered to a request that had an idempotency key."""

    model_config = ConfigDict(frozen=True)

    request: str  # a hash of its body
    reply: str  # JSON
    time: float


class Commit(BaseModel):
    model_config = ConfigDict(frozen=True)

    revision: int  # its parent's plus 1
    parent: str  # the fingerprint of the revision that it changes
    fingerprint: str
    time: float
    # The manifest's fields after the commit.
    log: tuple[dict[str, Any], ...]
    edit_log: str
    journal: dict[str, Any] | None
    heights: dict[str, float]  # the summary's `lowest` and `highest`
    # The change itself.
    passes: list[dict[str, Any]]  # its entry in the edit log
    frames: list[dict[str, Any]] = []  # of the passes that were watched
    deltas: dict[str, Delta]
    receipts: dict[str, Receipt] = {}  # by the hashes of their keys. They are no part of the fingerprint.


def overlay_of(commits: Sequence[Commit], under: Overlay, undo: bool = False) -> Overlay:
    """Merge the commits' patches over `under`, or with `undo` the patches that revert them."""
    parts, overlay = dict[str, list[Patch]](), dict(under)
    for commit in reversed(commits) if undo else commits:
        for name, delta in commit.deltas.items():
            parts.setdefault(name, []).append(delta.patch(name, undo))
    for name, patches in parts.items():
        patch = patches[0] if len(patches) == 1 else Patch.latest(patches)
        overlay[name] = overlay[name].then(patch) if name in overlay else patch
    return overlay


def pending_path(folder: Path, revision: int) -> Path:
    return folder / f"{PENDING}/{revision:06}.jsonl.gz"


def pack_path(folder: Path, revisions: range) -> Path:
    return folder / f"{HISTORY}/{revisions[0]:06}-{revisions[-1]:06}.jsonl.gz"


def pending_numbers(folder: Path) -> list[int]:
    return sorted(int(name.partition(".")[0]) for name in files.names(folder / PENDING, r"\d+\.jsonl\.gz"))


def pack_ranges(folder: Path) -> list[range]:
    """The revisions in each file of `history/`, oldest first."""
    spans = (re.findall(r"\d+", name) for name in files.names(folder / HISTORY, r"\d+-\d+\.jsonl\.gz"))
    return [range(first, last + 1) for first, last in sorted((int(first), int(last)) for first, last in spans)]


def encode(commits: Iterable[Commit]) -> bytes:
    return files.gzip_lines(commit.model_dump_json().encode() for commit in commits)


def read_commits(path: Path, part: slice = slice(None)) -> list[Commit]:
    try:
        return [Commit.model_validate_json(line) for line in files.read_lines(path)[part]]
    except ValidationError:
        raise StoreError(f"{path}: the file is damaged. {files.REPAIR}") from None


def pending_after(folder: Path, revision: int) -> Iterator[Commit]:
    while files.exists(path := pending_path(folder, revision := revision + 1)):
        yield from read_commits(path)
