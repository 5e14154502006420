"""The edit log: every edit and spell since a world's first, kept through pruning and rebakes.

It has an entry for each commit: a list of passes, each with its `edits`. A spell of weather is an entry of one pass,
with no edits and a `spell`; a growth likewise, with the windows of its regions as `grown`. A manifest names a folder
under `edits/`, and says how many of the entries there belong to its revision. Each file is gzip with a line of JSON for
each entry, and is named by the number of its first entry.
"""

import json
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from worldbake_pipeline.base.errors import StoreError
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store import files, legacy
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.store.format.manifest_files import manifest_numbers, read_revision, revision_path

FOLDER = "edits"
KIND, WEATHER = "edit", "weather"  # the kinds of counts in a manifest's `log`
Entry = list[dict[str, Any]]
Log = tuple[dict[str, Any], ...]


def edit_counts(log: Log) -> dict[str, Any]:
    """The edit counts in a manifest's `log`: `passes` counts the entries, and `edits` the edits in them."""
    return {"passes": 0, "edits": 0} | next((entry for entry in log if entry.get("kind") == KIND), {})


def counts_after(before: dict[str, Any], entries: Sequence[Entry | None]) -> dict[str, Any]:
    """The edit counts after more entries. Only a world that has grown since its first change has `growths`."""
    edits = before.get("edits", 0) + sum(len(one["edits"]) for entry in entries for one in entry or ())
    growths = before.get("growths", 0) + sum(bool(grown_in(entry)) for entry in entries)
    counts = {"kind": KIND, "passes": before.get("passes", 0) + len(entries), "edits": edits}
    return counts | {"growths": growths} if growths else counts


def count_entry(log: Log, entry: Entry) -> Log:
    """A manifest's `log` after one more entry."""
    position = next((number for number, known in enumerate(log) if known.get("kind") == KIND), len(log))
    return *log[:position], counts_after(edit_counts(log), [entry]), *log[position + 1 :]


def growth_entry(regions: Iterable[Window]) -> Entry:
    return [{"edits": [], "ticks": 0, "grown": list(map(list, regions))}]


def grown_in(entry: Entry | None) -> list[Window]:
    """The regions that an entry added, if it is a growth."""
    return [Window(*region) for region in entry[0].get("grown", ())] if entry else []


def spell_entry(spell: dict[str, Any]) -> Entry:
    return [{"edits": [], "ticks": 0, "spell": spell}]


def spell_in(entry: Entry) -> dict[str, Any] | None:
    return entry[0].get("spell") if entry else None


def count_spell(log: Log, position: int, spell: dict[str, Any], job: str | None) -> Log:
    """A manifest's `log` after a spell that is the entry at `position`.

    Consecutive spells share their counts, so that a schedule does not make manifests grow.
    """
    *others, last = log = count_entry(log, spell_entry(spell))
    kept, before = (others, last) if last.get("kind") == WEATHER else (log, {"spells": 0})
    counts = {"kind": WEATHER, "spells": before["spells"] + 1, "logged": before.get("logged", 0) + 1}
    return *kept, counts | spell | {"position": position, "job": job}


def last_spell(log: Log) -> tuple[int, Entry] | None:
    """The position and entry of the last logged spell. No commit holds it, so a manifest's `log` has this copy."""
    if not (counts := next((counts for counts in reversed(log) if "position" in counts), None)):
        return None
    return counts["position"], spell_entry({key: counts[key] for key in ("sky", "steps", "amount")})


def count_spells(log: Log) -> int:
    return sum(counts.get("spells", 0) for counts in log)


def count_changes(log: Log) -> int:
    """The number of edits and spells of weather since the bake. Passes that only settled fluids count as one edit."""
    logged = sum(counts.get("logged", 0) + counts.get("growths", 0) for counts in log)
    edits = (counts.get("edits") or counts.get("passes", 1) > logged for counts in log if counts.get("kind") != WEATHER)
    return sum(edits) + count_spells(log)


def describe_changes(log: Log) -> str:
    counts = {"edit{}": count_changes(log) - count_spells(log), "spell{} of weather": count_spells(log)}
    return " and ".join(f"{count:,} {noun.format('s' * (count > 1))}" for noun, count in counts.items() if count)


def log_name(manifest: Manifest) -> str | None:
    return legacy.pass_log_name(edit_counts(manifest.log)) or manifest.edit_log


def new_name() -> str:
    return secrets.token_hex(8)


def _path(folder: Path, name: str, first: int) -> Path:
    return folder / FOLDER / name / f"{first:06}.jsonl.gz"


def append(folder: Path, name: str, first: int, entries: Iterable[Entry | None]) -> None:
    """Write entries from the number `first`. A file that a crash left under that name is overwritten."""
    lines = (json.dumps(entry, separators=(",", ":")).encode() for entry in entries)
    files.replace(_path(folder, name, first), files.gzip_lines(lines))


def stored_entries(folder: Path, name: str | None, count: int, missing: Any = None) -> Iterator[Entry | None]:
    """The first `count` entries of a log, with `missing` for each that is in no intact file."""
    found = files.names(folder / FOLDER / name, r"\d+\.jsonl\.gz") if name else []
    firsts = sorted({0, *(first for file in found if (first := int(file.partition(".")[0])) < count)})
    for first, end in zip(firsts, [*firsts[1:], count], strict=True):
        lines = []
        with suppress(StoreError):
            lines = files.read_lines(_path(folder, name, first))[: end - first] if name else []
        yield from map(json.loads, lines)
        yield from [missing] * (end - first - len(lines))


def _unmigrated_name(folder: Path, manifest: Manifest) -> str | None:
    """The name of a log that has yet to be built from pass files."""
    name = legacy.pass_log_name(edit_counts(manifest.log))
    return name if name and not files.exists(_path(folder, name, 0)) else None


def _read_unmigrated(folder: Path, manifest: Manifest) -> list[Entry | None]:
    history = [edit_counts(manifest.log)]
    for number in reversed([number for number in manifest_numbers(folder) if number < manifest.revision]):
        with suppress(StoreError):
            history.append(edit_counts(read_revision(revision_path(folder, number)).log))
    entries = list(stored_entries(folder, manifest.edit_log, history[0]["passes"]))
    legacy.read_pass_files(folder, history, entries)
    return entries


def read_log(folder: Path, manifest: Manifest) -> Iterator[Entry | None]:
    """A revision's entries, oldest first, with None for each that is lost."""
    if _unmigrated_name(folder, manifest):
        yield from _read_unmigrated(folder, manifest)
        return
    pending = manifest.uncompacted.commits if manifest.uncompacted else ()
    yield from stored_entries(folder, log_name(manifest), edit_counts(manifest.log)["passes"] - len(pending))
    yield from (commit.passes for commit in pending)


def migrate(folder: Path, manifest: Manifest) -> None:
    """Build the log from pass files, if that is still to do. Needs the writer's lock."""
    if name := _unmigrated_name(folder, manifest):
        append(folder, name, 0, _read_unmigrated(folder, manifest))


def with_log(folder: Path, manifest: Manifest, entries: Sequence[Entry | None]) -> Manifest:
    """Write `entries` as a new log for the manifest, so that appending to it affects no other revision."""
    if not entries:
        return manifest
    append(folder, name := new_name(), 0, entries)
    log = counts_after({}, entries), *(counts for counts in manifest.log if counts.get("kind") != KIND)
    return manifest.model_copy(update={"log": log, "edit_log": name})
