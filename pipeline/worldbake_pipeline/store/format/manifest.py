"""The model of a manifest, such as `world.json`, and applying commits to one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import xxhash
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from worldbake_pipeline.base.errors import InputError, StoreError
from worldbake_pipeline.base.validation import field_errors, suggest_name
from worldbake_pipeline.grids.georeference import Georeference
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import Side
from worldbake_pipeline.store.files import StoredFile
from worldbake_pipeline.store.format import commits
from worldbake_pipeline.store.format.backdrop import Backdrop
from worldbake_pipeline.store.format.commits import Commit
from worldbake_pipeline.store.format.land import KeptLand, StoredLandscape
from worldbake_pipeline.store.format.layers import BLOCK_STATE, LAYERS, Layer
from worldbake_pipeline.store.format.patches import Overlay
from worldbake_pipeline.store.format.provenance import InputFile, Provenance

# From version 2, commits may follow the manifest, which a version 1 reader would miss. Those of version 3 may change
# layers that a version 2 reader does not know. Compaction restores 1, or 4 in a world that has `land`: an earlier
# reader would take its unbaked regions for damage, and miss its streams.
COMPACTED_VERSION, COMMITS_VERSION, PARTIAL_VERSION = 1, 3, 4
NEWEST_VERSION = PARTIAL_VERSION
MANIFEST_FILE = "world.json"
REVISIONS = "revisions"
BOOKKEEPING = {"revision", "format_version", "commit", "growths"}  # the fields that are no part of a world's contents


def _is_none(value: object) -> bool:
    return value is None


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
    # In a world without it, small plants may still be damming a fluid.
    washes_plants: bool = Field(False, exclude_if=lambda value: not value)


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
    network: StoredFile  # the rivers, less the streams in `land`
    regions: tuple[RegionFile, ...]  # those that are baked, in rows
    # These are last, and never null, which is how an earlier release dumps them for the fingerprint.
    provenance: Provenance | None = Field(None, exclude_if=_is_none)
    spawn: tuple[int, int] | None = Field(None, exclude_if=_is_none)  # the cell near which `World.spawn` lies
    land: KeptLand | None = Field(None, exclude_if=_is_none)
    backdrop: Backdrop | None = Field(None, exclude_if=_is_none)
    growths: tuple[int, ...] = Field((), exclude_if=lambda value: not value)  # see `history/growths.py`
    ground_limits: StoredFile | None = Field(None, exclude_if=_is_none)  # for a real place; see `check.survey`
    # For each block that has variants, their names by the values of the layer `block_state`.
    block_states: dict[str, tuple[str, ...]] = Field({}, exclude_if=lambda value: not value)
    towns: StoredFile | None = Field(None, exclude_if=_is_none)  # see `format/towns.py`
    roads: StoredFile | None = Field(None, exclude_if=_is_none)  # see `format/roads.py`
    erosion: StoredFile | None = Field(None, exclude_if=_is_none)  # see `bake/stages/erosion_record.py`
    landscape: StoredLandscape | None = Field(None, exclude_if=_is_none)
    diversions: StoredFile | None = Field(None, exclude_if=_is_none)  # see `terrain/diversions/courses.py`
    _uncompacted: Uncompacted | None = None

    @property
    def uncompacted(self) -> Uncompacted | None:
        return (self.__pydantic_private__ or {}).get("_uncompacted")  # as an attribute it takes 20 times as long

    @property
    def base(self) -> "Manifest":
        """The stored manifest whose region files this revision is read from."""
        return self.uncompacted.base if self.uncompacted else self

    @property
    def may_have_commits(self) -> bool:
        """Whether its version tells readers to look in `pending/`."""
        return COMPACTED_VERSION < self.format_version <= COMMITS_VERSION

    @property
    def compacted_version(self) -> int:
        return PARTIAL_VERSION if self.land else COMPACTED_VERSION

    @property
    def keeps_land(self) -> bool:
        """Whether its land is an earlier bake's, which its recipe may no longer give."""
        return bool(self.landscape and self.landscape.kept)

    @property
    def is_from_commit(self) -> bool:
        """Whether a commit made this revision. An earlier release may have stored a stale `commit`."""
        return self.commit is not None and self.commit.revision == self.revision

    @property
    def ground(self) -> str:
        """A hash that all the revisions of one bake share."""
        return self.provenance.ground if self.provenance else self.network.sha256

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
    def height_range(self) -> tuple[float, float]:
        """The lowest and highest metres of the baked ground and water, and of the backdrop."""
        span = [self.summary["lowest"], self.summary["highest"]]
        span += [self.backdrop.lowest, self.backdrop.highest] if self.backdrop else []
        return min(span), max(span)

    @property
    def stored_layers(self) -> dict[str, Layer]:
        """The layers that this world has, by name."""
        known = LAYERS | {layer.name: layer for layer in self.layer_types}
        return {name: known[name] for name in self.layers if name in known}

    def find_layer(self, name: str) -> Layer:
        if isinstance(name, str) and (layer := self.stored_layers.get(name)):
            return layer
        if isinstance(name, str) and name == BLOCK_STATE:  # a world without it has no variants
            return LAYERS[name]
        if isinstance(name, str) and name in LAYERS:
            raise InputError(f"layer: this world has no {name}, since it was baked before there was such a layer")
        raise InputError(f"layer: there is none called {name}. {suggest_name(str(name), self.stored_layers)}")

    @model_validator(mode="after")
    def _check_regions_listed(self) -> "Manifest":
        listed = {(region.x, region.z) for region in self.regions}
        if not listed:
            raise ValueError("no region is listed")
        for tile in () if self.land else self.window.tiles(self.region_size):
            if (tile.x, tile.z) not in listed:
                raise ValueError(f"no file is listed for the region at x={tile.x}, z={tile.z}")
        return self


def _named_files(value: Any) -> Iterator[StoredFile]:
    if isinstance(value, dict) and {"file", "sha256"} <= value.keys():
        yield StoredFile(file=value["file"], sha256=value["sha256"])
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _named_files(part)


def named_files(manifest: Manifest) -> list[StoredFile]:
    """Every file that a manifest refers to, at any depth, except the inputs, which no reader needs."""
    try:
        return list(_named_files(manifest.model_dump(mode="json", exclude={"provenance"})))
    except ValidationError as error:
        cause = field_errors(error, values=False)[0].line()
        raise StoreError(f"revision {manifest.revision}: a file's entry is damaged: {cause}") from None


def input_files(manifest: Manifest) -> list[InputFile]:
    return [kept for group in manifest.provenance.inputs.values() for kept in group] if manifest.provenance else []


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
    overlay = commits.overlay_of(later, before.overlay)
    return _manifest_at(later[-1], Uncompacted(before.base, overlay, (*before.commits, *later)))


def undo_commits(base: Manifest, made: Sequence[Commit]) -> Manifest:
    """Undo all but the first of the commits. `base` is the revision that the last one made."""
    return _manifest_at(made[0], Uncompacted(base, commits.overlay_of(made[1:], {}, undo=True), ()))
