"""The manifest, `world.json`. A revision is published by replacing it, or by adding a commit on top of it."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xxhash
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from worldbake_pipeline.base.errors import InputError, StoreError
from worldbake_pipeline.base.validation import field_errors, suggest_name
from worldbake_pipeline.grids.georeference import Georeference
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import Side
from worldbake_pipeline.store import files, legacy
from worldbake_pipeline.store.files import REPAIR, StoredFile
from worldbake_pipeline.store.files.locks import ReaderLease
from worldbake_pipeline.store.format import commits
from worldbake_pipeline.store.format.commits import Commit
from worldbake_pipeline.store.format.layers import LAYERS, Layer
from worldbake_pipeline.store.format.patches import Overlay

# Version 2 means that commits may follow the manifest, which a version 1 reader would miss. Compaction restores 1.
COMPACTED_VERSION, FORMAT_VERSION = 1, 2
MANIFEST_FILE = "world.json"
REVISIONS = "revisions"
BOOKKEEPING = {"revision", "format_version", "commit"}  # the fields that are no part of a world's contents


class RegionFile(StoredFile):
    """The file of the region whose first cell is (x, z)."""

    x: int
    z: int


class FluidRecord(BaseModel):
    """The fluids that a world was baked with."""

    model_config = ConfigDict(frozen=True, extra="allow")

    active: bool
    fingerprint: str
    definitions: dict[str, dict[str, Any]]
    atlas: StoredFile  # holds `layers`: uint8 [layer, 32, 32, RGBA]
    textures: dict[str, dict[str, dict[str, int]]]  # fluid → still or flowing → its first `layer`, and its `frames`


class Journal(StoredFile):
    """The cells that are not at rest. The file holds `cells`: a row of x, y and z for each."""

    cells: int
    tick: int = Field(ge=0)  # where the last pass's clock stopped


class CommitRef(BaseModel):
    """The commit that made a revision."""

    model_config = ConfigDict(frozen=True, extra="allow")

    revision: int
    fingerprint: str


@dataclass(frozen=True, eq=False)
class Uncompacted:
    """How a revision differs from the region files that its manifest names."""

    base: "Manifest"  # the revision that those files hold
    overlay: Overlay
    commits: tuple[Commit, ...]  # from the base to it; none if it is earlier than the base


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow", allow_inf_nan=False)

    format_version: int = COMPACTED_VERSION
    revision: int = 0
    size: tuple[Side, Side]
    cell_size: float = Field(gt=0)
    region_size: int = Field(gt=0, multiple_of=256)
    sea_level: int
    datum: float
    block_height: float = Field(gt=0)
    voxel_height: int = Field(gt=0, le=2048, multiple_of=32)
    land_range: tuple[float, float]  # the heights that are 0 and 1 to the splat rules
    palette: tuple[str, ...]
    layers: tuple[str, ...]
    layer_types: tuple[Layer, ...] = ()  # absent from the first worlds, whose layers are all built in
    # These three are empty in a world from before there was life. `store/reading/life.py` covers every world.
    block_kinds: dict[str, str] = {}  # by the palette's names
    biomes: tuple[str, ...] = ()  # by the values of the layer `biome`
    species: tuple[str, ...] = ()  # by the values of the layer `plants`, less 1
    recipe: dict[str, Any]
    summary: dict[str, Any]
    georeference: Georeference | None = None
    surveys: dict[str, dict[str, Any]] = {}  # sites and roads as built, by their places in the recipe's `features`
    # What has been done to the world since its bake, in order. Each entry has a `kind`.
    log: tuple[dict[str, Any], ...] = ()
    edit_log: str | None = Field(None, pattern="^[0-9a-f]+$")  # its folder under edits/
    commit: CommitRef | None = None
    replay: dict[str, Any] | None = None  # the outcome of replaying the edits, if the bake did so
    fluids: FluidRecord | None = None
    journal: Journal | None = None
    network: StoredFile
    regions: tuple[RegionFile, ...]
    _uncompacted: Uncompacted | None = None

    @property
    def uncompacted(self) -> Uncompacted | None:
        return (self.__pydantic_private__ or {}).get("_uncompacted")  # as an attribute it takes 20 times as long

    @property
    def base(self) -> "Manifest":
        """The stored manifest whose region files this revision is read from."""
        return self.uncompacted.base if self.uncompacted else self

    @property
    def is_from_commit(self) -> bool:
        """Whether a commit made this revision. An earlier release may have stored a stale `commit`."""
        return self.commit is not None and self.commit.revision == self.revision

    def copy_with(self, uncompacted: Uncompacted | None, **update: Any) -> "Manifest":
        copy = self.model_copy(update=update)
        copy._uncompacted = uncompacted
        return copy

    def fingerprint(self) -> str:
        """A hash that identifies the contents. Neither compaction nor a new release changes it."""
        if self.commit and self.is_from_commit:
            return self.commit.fingerprint
        text = self.model_dump_json(exclude=BOOKKEEPING, exclude_defaults=True)
        return xxhash.xxh3_64_hexdigest(text.encode())

    @property
    def window(self) -> Window:
        return Window(0, 0, *self.size)

    @property
    def stored_layers(self) -> dict[str, Layer]:
        """The layers that this world has, by name."""
        known = LAYERS | {layer.name: layer for layer in self.layer_types}
        return {name: known[name] for name in self.layers if name in known}

    def find_layer(self, name: str) -> Layer:
        if isinstance(name, str) and (layer := self.stored_layers.get(name)):
            return layer
        if isinstance(name, str) and name in LAYERS:
            raise InputError(f"layer: this world has no {name}, since it was baked before there was such a layer")
        raise InputError(f"layer: there is none called {name}. {suggest_name(str(name), self.stored_layers)}")

    @model_validator(mode="after")
    def _check_regions_listed(self) -> "Manifest":
        listed = {(region.x, region.z) for region in self.regions}
        for tile in self.window.tiles(self.region_size):
            if (tile.x, tile.z) not in listed:
                raise ValueError(f"no file is listed for the region at x={tile.x}, z={tile.z}")
        return self


def _named_files(value: Any) -> Iterator[StoredFile]:
    if isinstance(value, dict) and {"file", "sha256"} <= value.keys():
        yield StoredFile(file=value["file"], sha256=value["sha256"])
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _named_files(part)


def named_files(manifest: Manifest) -> list[StoredFile]:
    """Every file that a manifest refers to, at any depth."""
    try:
        return list(_named_files(manifest.model_dump(mode="json")))
    except ValidationError as error:
        raise StoreError(
            f"revision {manifest.revision}: a file's entry is damaged: {field_errors(error, values=False)[0].line()}"
        ) from None


def _manifest_at(commit: Commit, uncompacted: Uncompacted) -> Manifest:
    return uncompacted.base.copy_with(
        uncompacted,
        revision=commit.revision,
        commit=CommitRef(revision=commit.revision, fingerprint=commit.fingerprint),
        log=commit.log,
        edit_log=commit.edit_log,
        journal=commit.journal and Journal(**commit.journal),
        summary=uncompacted.base.summary | commit.heights,
    )


def with_commits(manifest: Manifest, later: Sequence[Commit]) -> Manifest:
    """Apply later commits to a revision."""
    if not later:
        return manifest
    before = manifest.uncompacted or Uncompacted(manifest, {}, ())
    return _manifest_at(
        later[-1], Uncompacted(before.base, commits.overlay_of(later, before.overlay), (*before.commits, *later))
    )


def undo_commits(base: Manifest, made: Sequence[Commit]) -> Manifest:
    """Undo all but the first of the commits. `base` is the revision that the last one made."""
    return _manifest_at(made[0], Uncompacted(base, commits.overlay_of(made[1:], {}, undo=True), ()))


def revision_path(folder: Path, revision: int) -> Path:
    return folder / f"{REVISIONS}/{revision:06}.json"


def is_placeholder(path: Path) -> bool:
    """Whether a revision's file holds no manifest: it only reserves its number, or has just been pruned."""
    return not files.size(path)


def _numbers(folder: Path) -> list[int]:
    return sorted(int(name.removesuffix(".json")) for name in files.names(folder / REVISIONS, r"\d+\.json"))


def manifest_numbers(folder: Path) -> list[int]:
    """The revisions that have a manifest of their own, oldest first."""
    found = (re.fullmatch(r"(\d+)\.json", name) for name, size in files.sizes(folder / REVISIONS).items() if size)
    return sorted(int(match[1]) for match in found if match)


def last_number(folder: Path) -> int:
    """The highest number that a revision has had, even in a world that is damaged or was never published."""
    current = None
    with suppress(StoreError):
        current = _read_json(folder / MANIFEST_FILE).get("revision")
    compacted = [current] if isinstance(current, int) else [pack[-1] for pack in commits.pack_ranges(folder)]
    return max([0, *compacted, *_numbers(folder), *commits.pending_numbers(folder)])


def reserve_numbers(folder: Path, last: int) -> None:
    """Make the world's next revision follow `last`. Needs the writer's lock."""
    if last > last_number(folder):
        files.replace(revision_path(folder, last), b"")


def discard_unpublished(folder: Path) -> None:
    """Empty the unpublished revision that a crash in `write_manifest` leaves. Its number stays reserved."""
    try:
        current = Manifest.model_validate(_read_json(folder / MANIFEST_FILE))
    except (StoreError, ValidationError):
        return
    following = current.revision + 1
    if current.format_version == COMPACTED_VERSION and max(_numbers(folder), default=0) <= following:
        files.remove(commits.pack_path(folder, range(following, following + 1)))
        if not is_placeholder(path := revision_path(folder, following)):
            files.replace(path, b"")


def read_revision(path: Path) -> Manifest:
    try:
        return Manifest.model_validate_json(files.read(path))
    except ValidationError as error:
        raise StoreError(
            f"{path}: the file is damaged: {field_errors(error, values=False)[0].line()}. {REPAIR}"
        ) from None


def _read_json(path: Path) -> dict[str, Any]:
    try:
        document = json.loads(files.read(path))
    except (ValueError, RecursionError) as error:
        raise StoreError(f"{path}: the file is damaged: {error}. {REPAIR}") from None
    if not isinstance(document, dict):
        raise StoreError(f"{path}: the file is damaged: it holds no JSON object. {REPAIR}")
    return document


def _refuse_version(folder: Path, version: object) -> None:
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise StoreError(f"{folder / MANIFEST_FILE}: format version {version} needs a newer worldbake than this one")


def refuse_newer(folder: Path) -> None:
    """Raise an error for a newer format, which must be neither read nor overwritten."""
    try:
        version = _read_json(folder / MANIFEST_FILE).get("format_version")
    except StoreError:
        return
    _refuse_version(folder, version)


def require_world(folder: Path) -> None:
    if not files.exists(folder / MANIFEST_FILE):
        advice = f". {REPAIR}" if manifest_numbers(folder) else ""
        raise InputError(f"{folder}: not a world: it has no {MANIFEST_FILE}{advice}")


def with_pending(folder: Path, known: Manifest) -> Manifest:
    """Apply the commits published since `known`. Valid only if world.json has not been replaced meanwhile."""
    if known.format_version == COMPACTED_VERSION:
        return known
    later = list(commits.pending_after(folder, known.revision))
    for commit, parent in zip(later, [known.fingerprint(), *(commit.fingerprint for commit in later)], strict=False):
        if commit.parent != parent:
            raise StoreError(f"{commits.pending_path(folder, commit.revision)}: is of another history. {REPAIR}")
    return with_commits(known, later)


def _read_current(folder: Path) -> Manifest:
    require_world(folder)
    _refuse_version(folder, (document := _read_json(folder / MANIFEST_FILE)).get("format_version"))
    try:
        manifest = Manifest.model_validate(document)
    except ValidationError as error:
        raise StoreError(f"{folder / MANIFEST_FILE}: {field_errors(error, values=False)[0].line()}. {REPAIR}") from None
    last = max(commits.pending_numbers(folder), default=0) if manifest.format_version != COMPACTED_VERSION else 0
    if (manifest := with_pending(folder, manifest)).revision < last:
        raise StoreError(f"{commits.pending_path(folder, manifest.revision + 1)}: the file is missing. {REPAIR}")
    return manifest


def read_manifest(folder: Path) -> Manifest:
    """Read the current revision. If a compaction removes its commits meanwhile, read it again."""
    while True:
        stamp = files.stamp_of(folder / MANIFEST_FILE)
        try:
            manifest = _read_current(folder)
            if files.stamp_of(folder / MANIFEST_FILE) == stamp:
                return manifest
        except StoreError:
            if files.stamp_of(folder / MANIFEST_FILE) == stamp:
                raise


def lease_current(folder: Path) -> tuple[Manifest, ReaderLease]:
    """The current revision, and a reader lease that keeps its files from being deleted."""
    manifest = read_manifest(folder)
    while not (lease := ReaderLease(revision_path(folder, manifest.base.revision))).taken:
        earlier, manifest = manifest, read_manifest(folder)
        if manifest.base.revision == earlier.base.revision:  # not pruned just now, but copied without its revisions
            break
    return manifest, lease


def write_manifest(folder: Path, manifest: Manifest) -> None:
    """Write a manifest to `revisions/` and to world.json. If this raises, it is in neither."""
    assert not manifest.uncompacted, "its edits are not in the files that it names"
    content, path = manifest.model_dump_json(indent=1).encode(), revision_path(folder, manifest.revision)
    is_new = not files.exists(path)
    try:
        if is_new or files.read(path) != content:  # readers may have a lease on the existing file
            files.replace(path, content)
        files.replace(folder / MANIFEST_FILE, content)
    except StoreError:
        with suppress(StoreError):
            if files.exists(folder / MANIFEST_FILE) and files.read(folder / MANIFEST_FILE) == content:
                return  # only the last sync failed
            if is_new:
                files.remove(path)
        raise


def _contents(manifest: Manifest) -> Any:
    return legacy.without_nulls(manifest.model_dump(mode="json", exclude=BOOKKEEPING))


def publish(folder: Path, manifest: Manifest, always: bool = False) -> Manifest:
    """Make `manifest` the next revision, unless it is the current one already. Needs the writer's lock."""
    with suppress(InputError, StoreError):
        current = read_manifest(folder)
        if _contents(current) == _contents(manifest) and not (always or current.uncompacted):
            return current
    update = {"revision": last_number(folder) + 1, "format_version": COMPACTED_VERSION, "commit": None}
    write_manifest(folder, manifest := manifest.model_copy(update=update))
    with suppress(StoreError):  # the commits of a world that was too damaged to compact
        for number in commits.pending_numbers(folder):
            files.remove(commits.pending_path(folder, number))
    return manifest
