"""`head.json`: a note of the newest published revision, so that the loss of its commit or manifest is noticed.

It is written after the revision is durable, and is not synced. So it can lag or be missing, but is never ahead.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from worldbake_pipeline.base.errors import StoreError, UnavailableError
from worldbake_pipeline.store import files
from worldbake_pipeline.store.format.manifest import Manifest

HEAD_FILE = "head.json"


class Head(BaseModel):
    """Enough of a revision's manifest to find its edit log, and to tell which bake it is of."""

    revision: int
    ground: str | None
    log: tuple[dict[str, Any], ...]
    edit_log: str | None = Field(pattern="^[0-9a-f]+$")

    @classmethod
    def of(cls, manifest: Manifest) -> "Head":
        return cls(revision=manifest.revision, ground=manifest.ground, log=manifest.log, edit_log=manifest.edit_log)


def read_head(folder: Path) -> Head | None:
    try:
        return Head.model_validate_json(files.read(folder / HEAD_FILE))
    except (StoreError, ValidationError):
        return None


def head_number(folder: Path) -> int:
    return head.revision if (head := read_head(folder)) else 0


def write_head(folder: Path, head: Head) -> None:
    files.replace_unsynced(folder / HEAD_FILE, head.model_dump_json().encode())


def record_head(folder: Path, published: Manifest) -> None:
    """Never raises, since the revision is published already."""
    with suppress(StoreError, UnavailableError):
        write_head(folder, Head.of(published))
