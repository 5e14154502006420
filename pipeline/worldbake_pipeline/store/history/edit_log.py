"""The log that keeps every edit since a world's first, through prunes and rebakes.

It has an entry for each commit: a list of passes, each with its `edits`. A manifest names a folder under `edits/`,
and counts how many of its entries are its own. Each file there is gzip, with a line of JSON for each entry, and is
named by the number of its first.
"""

import json
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from worldbake_pipeline.base.errors import StoreError
from worldbake_pipeline.store import files
from worldbake_pipeline.store.format.hdf5 import read_all
from worldbake_pipeline.store.format.manifest import Manifest, manifest_numbers, read_revision, revision_path

FOLDER, KIND = "edits", "edit"
Entry = list[dict[str, Any]]
Log = tuple[dict[str, Any], ...]


def edit_counts(log: Log) -> dict[str, Any]:
    """What a manifest's `log` says of edits: `passes` counts the entries, and `edits` the edits in them."""
    return {"passes": 0, "edits": 0} | next((entry for entry in log if entry.get("kind") == KIND), {})


def count_entry(log: Log, entry: Entry) -> Log:
    """A manifest's `log` after one more entry."""
    place = next((number for number, known in enumerate(log) if known.get("kind") == KIND), len(log))
    before, edits = edit_counts(log), sum(len(one["edits"]) for one in entry)
    return (
        *log[:place],
        {"kind": KIND, "passes": before["passes"] + 1, "edits": before["edits"] + edits},
        *log[place + 1 :],
    )


def count_changes(log: Log) -> int:
    """The edits and the spells of weather since the bake."""
    return sum(entry.get("edits") or entry.get("spells") or 1 for entry in log)


def describe_changes(log: Log) -> str:
    edits = count_changes(tuple(entry for entry in log if entry.get("kind") == KIND))
    counts = {"edit{}": edits, "spell{} of weather": count_changes(log) - edits}
    return " and ".join(f"{count:,} {noun.format('s' * (count > 1))}" for noun, count in counts.items() if count)


def log_name(manifest: Manifest) -> str | None:
    """The first releases kept only the `last` pass in each manifest. A log made from those is named after it."""
    last = edit_counts(manifest.log).get("last")
    return last["sha256"][:16] if last else manifest.edit_log


def new_name() -> str:
    return secrets.token_hex(8)


def _path(folder: Path, name: str, first: int) -> Path:
    return folder / FOLDER / name / f"{first:06}.jsonl.gz"


def append(folder: Path, name: str, first: int, entries: Iterable[Entry | None]) -> None:
    """A file that a crash left under the same name belongs to no revision, and is written over."""
    lines = (json.dumps(entry, separators=(",", ":")).encode() for entry in entries)
    files.replace(_path(folder, name, first), files.gzip_lines(lines))


def stored_entries(folder: Path, name: str | None, count: int, missing: Any = None) -> Iterator[Entry | None]:
    """The first `count` entries of a log, with `missing` for each that no whole file has."""
    found = files.names(folder / FOLDER / name, r"\d+\.jsonl\.gz") if name else []
    firsts = sorted({0, *(first for file in found if (first := int(file.partition(".")[0])) < count)})
    for first, end in zip(firsts, [*firsts[1:], count], strict=True):
        lines = []
        with suppress(StoreError):
            lines = files.read_lines(_path(folder, name, first))[: end - first] if name else []
        yield from map(json.loads, lines)
        yield from [missing] * (end - first - len(lines))


def _from_first_releases(folder: Path, manifest: Manifest) -> list[Entry | None]:
    """Each pass is named by the manifest that it published, for as long as that is kept."""
    entries = list(stored_entries(folder, manifest.edit_log, wanted := edit_counts(manifest.log)["passes"]))
    taken = None
    for number in [None, *reversed([number for number in manifest_numbers(folder) if number < manifest.revision])]:
        with suppress(StoreError):
            counts = edit_counts((read_revision(revision_path(folder, number)) if number else manifest).log)
            if "last" in counts and taken == counts:  # a rollback or weather came after that pass
                wanted = counts["passes"] - 1
            elif "last" in counts and counts["passes"] == wanted:
                taken, wanted = counts, wanted - 1
                text = read_all(folder, files.StoredFile(**counts["last"]), ["edits"])[0]["edits"].tobytes()
                entries[wanted] = [{"edits": json.loads(text)}]
    return entries


def read_log(folder: Path, manifest: Manifest) -> Iterator[Entry | None]:
    """A revision's entries, oldest first, with None for each that is lost."""
    counts, name = edit_counts(manifest.log), log_name(manifest)
    if "last" in counts and name and not files.exists(_path(folder, name, 0)):
        yield from _from_first_releases(folder, manifest)
        return
    pending = manifest.uncompacted.commits if manifest.uncompacted else ()
    yield from stored_entries(folder, name, counts["passes"] - len(pending))
    yield from (commit.passes for commit in pending)


def is_damaged(folder: Path, manifest: Manifest) -> bool:
    """Whether a file of its log is lost. What the first releases did not keep is no damage."""
    counts = edit_counts(manifest.base.log)
    entries = stored_entries(folder, manifest.base.edit_log, counts["passes"], missing := object())
    return "last" not in counts and any(entry is missing for entry in entries)


def migrate(folder: Path, manifest: Manifest) -> None:
    """Write the log of a world that one of the first releases has edited. Needs the writer's lock."""
    name = log_name(manifest) if "last" in edit_counts(manifest.log) else None
    if name and not files.exists(_path(folder, name, 0)):
        append(folder, name, 0, _from_first_releases(folder, manifest))


def with_log(folder: Path, manifest: Manifest, entries: Sequence[Entry | None]) -> Manifest:
    """The manifest with a log of its own that holds `entries`, so that adding to it changes no other revision's."""
    if not entries:
        return manifest
    append(folder, name := new_name(), 0, entries)
    edits = sum(len(one["edits"]) for entry in entries for one in entry or ())
    others = (entry for entry in manifest.log if entry.get("kind") != KIND)
    log = {"kind": KIND, "passes": len(entries), "edits": edits}, *others
    return manifest.model_copy(update={"log": log, "edit_log": name})
