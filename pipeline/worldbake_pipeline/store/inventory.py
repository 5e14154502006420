"""The files that worldbake writes in a world's folder, in any release. A file named otherwise is someone else's."""

import re
from pathlib import Path
from typing import NamedTuple

from worldbake_pipeline.store import files
from worldbake_pipeline.store.files.paths import BAKE_CACHE, INPUTS, WRITER_LEASE
from worldbake_pipeline.store.format import commits, journal
from worldbake_pipeline.store.format.land import LAND
from worldbake_pipeline.store.format.manifest import REVISIONS

FILE_MANAGER_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"}
HASHED = r"-[0-9a-f]{16}\.h5"  # how `files.put` ends a name


class FileKind(NamedTuple):
    folder: str  # "" for the world's own; * is any one name
    name: str  # a regular expression

    @property
    def pattern(self) -> str:
        """A regular expression for their relative paths."""
        return f"{self.folder.replace('*', '[0-9a-f]+')}/(?:{self.name})" if self.folder else self.name


NETWORKS, JOURNALS = FileKind("", f"network{HASHED}"), FileKind(journal.FOLDER, f"journal{HASHED}")
# What a bake or a growth writes for a manifest to name. An interrupted writer leaves some that none does.
BAKED = (
    FileKind("regions", rf"\d+_\d+{HASHED}"),
    FileKind(LAND, rf"[\w-]+{HASHED}"),
    FileKind(INPUTS, "[0-9a-f]{64}"),
    FileKind("", f"(?:ground-limits|erosion|towns|roads){HASHED}"),
    NETWORKS,
)
NAMED_BY_MANIFESTS = (*BAKED, JOURNALS, FileKind("", f"atlas{HASHED}"))
# Exports are not here, since their sidecars list their files.
OWN_FILES = (
    *NAMED_BY_MANIFESTS,
    FileKind("", rf"world\.json|head\.json|preview\.png|{re.escape(WRITER_LEASE)}"),
    FileKind(journal.FOLDER, f"pass{HASHED}"),
    FileKind(REVISIONS, r"\d+\.json|readers/.+"),
    FileKind(commits.PENDING, r"\d+\.jsonl\.gz|receipts-\d+\.json\.gz"),
    FileKind(commits.HISTORY, r"\d+-\d+\.jsonl\.gz"),
    FileKind("edits/*", r"\d+\.jsonl\.gz"),
    FileKind(BAKE_CACHE, ".+"),
)
TEMPORARY_FILE = r"(.+/)?\.[0-9a-f]+\.partial"


def find_files(folder: Path, *kinds: FileKind) -> set[str]:
    """The relative paths of a world's files of some kinds, whose folders have no *."""
    return {
        f"{kind.folder}/{name}".removeprefix("/")
        for kind in kinds
        for name in files.names(folder / kind.folder, kind.name)
    }


def foreign_files(folder: Path) -> list[str]:
    """The relative paths of the files that are not the world's own, those of its exports included."""
    own = re.compile("|".join([*(kind.pattern for kind in OWN_FILES), TEMPORARY_FILE]))
    found = (name for name, _ in files.walk(folder) if not own.fullmatch(name))
    return [name for name in found if name.rpartition("/")[2] not in FILE_MANAGER_LITTER]
