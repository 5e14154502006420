"""Tells the files that worldbake writes in a world's folder from those that someone else has put there."""

import re
from pathlib import Path

from worldbake_pipeline.store import files
from worldbake_pipeline.store.files.paths import BAKE_CACHE, WRITER_LEASE
from worldbake_pipeline.store.writer import FILE_MANAGER_LITTER

# Patterns of relative paths, for every release. Exports are not here, since their sidecars list their files.
OWN_FILES = (
    r"world\.json|head\.json|preview\.png",
    re.escape(WRITER_LEASE),
    r"(regions/|changes/|land/)?[\w-]+-[0-9a-f]{16}\.h5",
    r"revisions/(\d+\.json|readers/.+)",
    r"(pending|history|edits/[0-9a-f]+)/[\d-]+\.jsonl\.gz",
    r"pending/receipts-\d+\.json\.gz",
    r"inputs/[0-9a-f]{64}",
    rf"{BAKE_CACHE}/.+",
    r"(.+/)?\.[0-9a-f]+\.partial",
)


def foreign_files(folder: Path) -> list[str]:
    """The relative paths of the files that are not the world's own, those of its exports included."""
    own = re.compile("|".join(OWN_FILES))
    found = (name for name, _ in files.walk(folder) if not own.fullmatch(name))
    return [name for name in found if name.rpartition("/")[2] not in FILE_MANAGER_LITTER]
