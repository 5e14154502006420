"""Replaying a world's edit log on a new bake, before that is published."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Literal

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.edits.boxes import Edit, check_edit
from worldbake_pipeline.edits.editor import Editor, edit_centres
from worldbake_pipeline.store.format.commits import Commit
from worldbake_pipeline.store.format.manifest import Manifest, with_commits
from worldbake_pipeline.store.history import edit_log
from worldbake_pipeline.store.history.compaction import flatten, needs_compaction
from worldbake_pipeline.store.history.recovery import LatestRevision, find_latest, recovered_log

MovedEdits = Literal["carry", "leave"]
MAX_LISTED = 100  # moved edits in a report, and likewise skipped edits


class _ReplayReport:
    def __init__(self) -> None:
        self.counts, self.listed = Counter[str](), {"moved": list[dict[str, Any]](), "skipped": list[dict[str, Any]]()}

    def add(self, outcome: str, **facts: Any) -> None:
        self.counts[outcome] += 1
        if self.counts[outcome] <= MAX_LISTED:
            self.listed[outcome].append(facts)


def read_whole_log(folder: Path, found: LatestRevision) -> list[edit_log.Entry]:
    """Every entry of a world's edit log. A log with gaps is refused, since replaying it would silently drop edits."""
    entries = recovered_log(folder, found)
    if lost := entries.count(None):
        raise InputError(
            f"{folder}: {lost:,} of its {len(entries):,} batches of edits cannot be made again: "
            "their files are damaged, or an earlier release has pruned them. "
            "`worldbake repair --accept-loss` goes on without them."
        )
    return [entry for entry in entries if entry is not None]


def _apply_unpublished(folder: Path, manifest: Manifest, commit: Commit) -> Manifest:
    manifest = with_commits(manifest, [commit])
    return flatten(folder, manifest) if needs_compaction(manifest) else manifest


def _replay_pass(editor: Editor, logged: dict[str, Any], report: _ReplayReport) -> None:
    valid, grounds = list[Edit](), list[tuple[int, dict[str, Any], int | None]]()
    for keys, ground in zip(logged["edits"], logged.get("ground") or [None] * len(logged["edits"]), strict=True):
        report.counts["edits"] += 1
        try:
            check_edit(edit := Edit.model_validate(keys), editor.volume, editor.catalogue)
        except InputError as error:
            report.add("skipped", number=report.counts["edits"], edit=keys, cause=str(error).removeprefix("edit: "))
        else:
            valid.append(edit)
            grounds.append((report.counts["edits"], keys, ground))
    now = editor.surface.baked_ground(*edit_centres(valid)).tolist() if valid else []
    for (number, keys, was), ground in zip(grounds, now, strict=True):
        if was is None:
            report.counts["unknown"] += 1
        elif was != ground:
            report.add("moved", number=number, edit=keys, ground_was=was, ground=ground)
    editor.run(valid, logged.get("ticks", math.inf), watch=logged.get("watch"))


def replay_entries(folder: Path, baked: Manifest, entries: Sequence[edit_log.Entry]) -> tuple[Manifest, _ReplayReport]:
    report = _ReplayReport()
    with closing(Editor(folder, baked)) as editor:
        for entry in entries:
            for logged in entry:
                _replay_pass(editor, logged, report)
            editor.commit(_apply_unpublished)
        return flatten(folder, editor.manifest), report


def replay_edits(folder: Path, baked: Manifest) -> Manifest:
    """Replay the edits of the folder's current world on a fresh bake. Needs the writer's lock.

    The new log keeps every edit, even those that do not fit this bake.
    """
    entries, log = read_whole_log(folder, found := find_latest(folder)), found.manifest.log if found.manifest else ()
    spells = sum(entry.get("spells", 0) for entry in log)
    if not (entries or spells):
        return baked
    manifest, report = replay_entries(folder, baked, entries)
    replay = {name: report.counts[name] for name in ("edits", "moved", "skipped", "unknown")} | {"spells": spells}
    replay |= {f"first_{outcome}": listed for outcome, listed in report.listed.items()}
    return edit_log.with_log(folder, manifest.copy_with(None, replay=replay, log=(), edit_log=None), entries)


def describe_replay(replay: dict[str, Any] | None, most: int = 5) -> list[str]:
    """A manifest's `replay` as lines to print. They list up to `most` moved edits, and as many skipped ones."""
    if not replay:
        return []

    def label(listed: dict[str, Any]) -> str:
        return "  edit {number:,}, at {x},{y},{z}".format(number=listed["number"], **listed["edit"])

    lines = [f"Edits replayed: {replay['edits'] - replay['skipped']:,}. On ground that has moved: {replay['moved']:,}."]
    lines += (
        f"{label(one)}: the ground was at y={one['ground_was']}, and is at y={one['ground']}"
        for one in replay["first_moved"][:most]
    )
    if replay["skipped"]:
        lines.append(f"Skipped, but kept in the log: {replay['skipped']:,}.")
        lines += (f"{label(one)}: {one['cause']}" for one in replay["first_skipped"][:most])
    if replay["unknown"]:
        lines.append(f"Made by an earlier release, which did not note their ground: {replay['unknown']:,}.")
    if replay["spells"]:
        lines.append(f"Spells of weather, which are not replayed: {replay['spells']:,}.")
    return lines
