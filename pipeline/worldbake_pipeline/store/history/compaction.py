"""Publishing commits, and compacting them into the region files. Every function needs the writer's lock.

Compaction changes how a revision is stored, but not its number or its contents. Earlier revisions are then read by
undoing commits over the new files, so the previous compaction's files can be deleted.
"""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np

from worldbake_pipeline.base.errors import InputError, StoreError, UnavailableError
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store import files
from worldbake_pipeline.store.format import commits
from worldbake_pipeline.store.format.head import record_head
from worldbake_pipeline.store.format.layers import BUILT_IN_LAYERS, VOXEL_LAYERS
from worldbake_pipeline.store.format.manifest import COMMITS_VERSION, MANIFEST_FILE, Manifest, with_commits
from worldbake_pipeline.store.format.manifest_files import read_manifest, revision_path
from worldbake_pipeline.store.format.patches import extent, piece_side
from worldbake_pipeline.store.format.preview_file import mark_stale
from worldbake_pipeline.store.format.region_files import rewrite_region
from worldbake_pipeline.store.history import edit_log
from worldbake_pipeline.store.history.pruning import drop_superseded
from worldbake_pipeline.store.history.publishing import last_number, publish, write_manifest
from worldbake_pipeline.store.history.receipts import save_receipts
from worldbake_pipeline.store.reading.world import Regions

# Every reader holds the pending commits in memory, so they are compacted at either of these limits.
MAX_COMMITS, MAX_CELLS = 1024, 1 << 17

logger = logging.getLogger("worldbake")


@contextmanager
def log_failure(folder: Path, what: str) -> Iterator[None]:
    """Log a failure and go on. For work after a revision is published, which must not seem to have failed."""
    try:
        yield
    except (StoreError, UnavailableError, OSError) as error:
        logger.warning("warning: %s: the new revision is published, but %s failed: %s", folder, what, error)


def needs_compaction(manifest: Manifest) -> bool:
    if not (uncompacted := manifest.uncompacted):
        return False
    cells = sum(len(patch.cells) for patch in uncompacted.overlay.values())
    return len(uncompacted.commits) >= MAX_COMMITS or cells >= MAX_CELLS


def flatten(folder: Path, manifest: Manifest) -> Manifest:
    """Write region files that include a revision's overlay, and return their manifest. Nothing is published."""
    if not manifest.uncompacted:
        return manifest
    side, touched = manifest.region_size, dict[tuple[int, int], dict[str, set[tuple[int, int, int]]]]()
    for name, patch in manifest.uncompacted.overlay.items():
        across = side // piece_side(name)
        for (x, y, z), _ in patch.pieces():
            touched.setdefault((x // across * side, z // across * side), {}).setdefault(name, set()).add((x, y, z))
    written = []
    with closing(Regions.of(folder, manifest)) as regions:
        for file in manifest.regions:
            if not (layers := touched.get((file.x, file.z))):
                written.append(file)
                continue
            window = Window(file.x, file.z, side, side).clipped(manifest.window)
            maps = {
                BUILT_IN_LAYERS[name]: regions.read_map(name, window) for name in layers if name not in VOXEL_LAYERS
            }
            chunks = (
                ([(y, z, x)], np.stack([regions.voxels.chunk(name, x, y, z) for name in VOXEL_LAYERS]))
                for x, y, z in sorted({position for name in VOXEL_LAYERS for position in layers.get(name, ())})
            )
            written.append(rewrite_region(folder, file, chunks, maps))
    return manifest.copy_with(None, regions=tuple(written), format_version=manifest.compacted_version)


def compact(folder: Path, manifest: Manifest) -> Manifest:
    """Compact the current revision, or one with a further commit on top. If this fails, nothing changes."""
    if not manifest.uncompacted:
        if manifest.may_have_commits:  # a crash came before its first commit
            write_manifest(folder, manifest := manifest.copy_with(None, format_version=manifest.compacted_version))
        return manifest
    made, base = manifest.uncompacted.commits, manifest.uncompacted.base
    pack = commits.pack_path(folder, range(made[0].revision, made[-1].revision + 1))
    try:
        flat = flatten(folder, manifest)
        first = edit_log.edit_counts(base.log)["passes"]
        edit_log.append(folder, made[0].edit_log, first, (commit.passes for commit in made))
        files.replace(pack, commits.encode(made))
        save_receipts(folder, made)
        if manifest.uncompacted.overlay:  # voxels count too: a fluid is drawn in its own colour
            mark_stale(folder, extent(manifest.uncompacted.overlay))
        write_manifest(folder, flat)
    except StoreError:
        with suppress(StoreError):  # what it wrote would keep a full disk full
            files.remove(pack)
            drop_superseded(folder)
        raise
    with log_failure(folder, "clearing up"):
        for number in commits.pending_numbers(folder):
            if number <= flat.revision:
                files.remove(commits.pending_path(folder, number))
        drop_superseded(folder)
    return flat


def compact_current(folder: Path) -> Manifest:
    return compact(folder, read_manifest(folder))


def compact_if_possible(folder: Path) -> None:
    """Compact, unless the folder has no world or a damaged one, or the disk is full."""
    with suppress(InputError, StoreError):
        compact_current(folder)


def publish_compacted(folder: Path, manifest: Manifest, commit: commits.Commit) -> Manifest:
    """Publish a commit as the next revision, already compacted."""
    return compact(folder, with_commits(manifest, [commit]))


def renumber(folder: Path, manifest: Manifest) -> Manifest:
    """Publish the current revision again, under the next unused number."""
    return publish(folder, compact(folder, manifest), always=True)


def prepare_for_commits(folder: Path) -> Manifest:
    """Return the current revision, after making sure that the next number is free and the edit log is migrated."""
    edit_log.migrate(folder, manifest := read_manifest(folder))
    if not files.exists(path := revision_path(folder, manifest.base.revision)):  # copied without its revisions
        files.replace(path, files.read(folder / MANIFEST_FILE))
    return renumber(folder, manifest) if last_number(folder) > manifest.revision else manifest


def publish_commit(folder: Path, manifest: Manifest, commit: commits.Commit) -> Manifest:
    """Publish a commit as the next revision, by writing one small file."""
    if not manifest.uncompacted and manifest.format_version != COMMITS_VERSION:
        manifest = manifest.copy_with(None, format_version=COMMITS_VERSION)
        files.replace(folder / MANIFEST_FILE, manifest.model_dump_json(indent=1).encode())
    following = with_commits(manifest, [commit])
    files.create(commits.pending_path(folder, commit.revision), commits.encode([commit]))
    record_head(folder, following)
    return following
