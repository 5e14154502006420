"""`world.json`: the one file that says what a world is. Swapping it publishes a revision."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from worldbake_pipeline.base.errors import InputError, StoreError
from worldbake_pipeline.base.faults import choices, faults
from worldbake_pipeline.grids.georeference import Georeference
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import Side
from worldbake_pipeline.store.files import REPAIR, StoredFile, replace
from worldbake_pipeline.store.holds import Hold
from worldbake_pipeline.store.layers import LAYERS, Layer

FORMAT_VERSION = 1
NAME = "world.json"
REVISIONS = "revisions"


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


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow", allow_inf_nan=False)

    format_version: int = FORMAT_VERSION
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
    # These three are empty in a world from before there was life. `store/life.py` answers for any world.
    block_kinds: dict[str, str] = {}  # by the palette's names
    biomes: tuple[str, ...] = ()  # by the values of the layer `biome`
    species: tuple[str, ...] = ()  # by the values of the layer `plants`, less 1
    recipe: dict[str, Any]
    summary: dict[str, Any]
    georeference: Georeference | None = None
    # What has been done to the world since its bake, in order. Each entry has a `kind`.
    log: tuple[dict[str, Any], ...] = ()
    fluids: FluidRecord | None = None
    journal: Journal | None = None
    network: StoredFile
    regions: tuple[RegionFile, ...]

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
        raise InputError(f"layer: there is none called {name}. {choices(str(name), self.stored_layers)}")

    @model_validator(mode="after")
    def _covered(self) -> "Manifest":
        listed = {(region.x, region.z) for region in self.regions}
        for tile in self.window.tiles(self.region_size):
            if (tile.x, tile.z) not in listed:
                raise ValueError(f"no file is listed for the region at x={tile.x}, z={tile.z}")
        return self


def revision_path(folder: Path, revision: int) -> Path:
    return folder / REVISIONS / f"{revision:06}.json"


def _document(path: Path) -> dict[str, Any]:
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise StoreError(f"{path}: cannot be read: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise StoreError(f"{path}: the file is damaged: {error}. {REPAIR}") from None
    if not isinstance(document, dict):
        raise StoreError(f"{path}: the file is damaged: it holds no JSON object. {REPAIR}")
    return document


def refuse_newer(folder: Path) -> None:
    """A later release's world is neither read nor written over."""
    try:
        version = _document(folder / NAME).get("format_version")
    except StoreError:
        return
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise StoreError(f"{folder / NAME}: format version {version} needs a newer worldbake than this one")


def read_manifest(folder: Path) -> Manifest:
    path = folder / NAME
    if not path.exists():
        raise InputError(f"{folder}: not a world: it has no {NAME}")
    refuse_newer(folder)
    try:
        return Manifest.model_validate(_document(path))
    except ValidationError as error:
        raise StoreError(f"{path}: {faults(error, values=False)[0].line()}. {REPAIR}") from None


def hold_current(folder: Path) -> tuple[Manifest, Hold]:
    """The current revision, which is not pruned while the hold lasts."""
    manifest = read_manifest(folder)
    while not (hold := Hold(revision_path(folder, manifest.revision))).taken:
        earlier, manifest = manifest, read_manifest(folder)
        if manifest.revision == earlier.revision:  # not pruned just now, but copied without its revisions
            break
    return manifest, hold


def publish(folder: Path, manifest: Manifest) -> Manifest:
    """Make `manifest` the next revision, unless it is the current one already. Needs the writer's lock."""
    try:
        current = read_manifest(folder)
        if current.model_dump(mode="json", exclude={"revision"}) == manifest.model_dump(
            mode="json", exclude={"revision"}
        ):
            return current
        latest = current.revision
    except (InputError, StoreError):
        latest = 0
    kept = [int(path.stem) for path in (folder / REVISIONS).glob("*.json") if path.stem.isdecimal()]
    manifest = manifest.model_copy(update={"revision": max([latest, *kept]) + 1})
    content = manifest.model_dump_json(indent=1).encode()
    replace(revision_path(folder, manifest.revision), content)
    replace(folder / NAME, content)
    return manifest
