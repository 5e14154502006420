"""A bake as plain data: its tasks, and for each a key hashed from all that determines its result.

A task whose key is stored is skipped, which is all there is to resuming and to rebaking.
"""

import functools
import hashlib
import json
from importlib import metadata
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.store.files import hash_file

Stage = Literal["landscape", "network", "regions", "settle", "publish"]
STAGES: tuple[Stage, ...] = get_args(Stage)


class Task(BaseModel):
    model_config = ConfigDict(frozen=True)

    stage: Stage
    key: str
    window: Window | None = None  # a region's cells
    terrain_key: str = ""  # a region's eroded heights, which outlive a change of rivers, splat or blocks
    ground_key: str = ""  # its last file, which a change of the splat rules or the palette only touches up

    @property
    def name(self) -> str:
        return f"region {self.window.x},{self.window.z}" if self.window else self.stage


class Plan(BaseModel):
    """The tasks of one stage depend only on earlier stages, and may run in any order."""

    model_config = ConfigDict(frozen=True)

    recipe: SizedRecipe
    folder: Path
    stages: dict[Stage, tuple[Task, ...]]
    discard_changes: bool = False  # whether the folder's log of later changes may be dropped

    @property
    def window(self) -> Window:
        return Window(0, 0, *self.recipe.size)

    def key(self, stage: Stage) -> str:
        return self.stages[stage][0].key


def margin(recipe: SizedRecipe) -> int:
    """Cells around a region that its steps after erosion read: two for each step of weather, and the rest."""
    return max(8 + 2 * recipe.weather.spells * recipe.weather.steps, 16)


@functools.cache
def code_version() -> str:
    """A hash of the engine's source and of its numerical libraries' versions, so that none can be forgotten."""
    digest = hashlib.sha256(" ".join(map(metadata.version, ("numpy", "scipy", "numba"))).encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _key(name: str, *inputs: Any) -> str:
    return f"{name}-{hashlib.sha256(json.dumps([code_version(), *inputs], sort_keys=True).encode()).hexdigest()[:24]}"


def _by_content(settings: Any) -> Any:
    """Settings with each file's folder replaced by its hash. The name stays: an SRTM tile's sets its scale."""
    if isinstance(settings, list):
        return [_by_content(part) for part in settings]
    if not isinstance(settings, dict):
        return settings
    parts = {name: _by_content(part) for name, part in settings.items()}
    if isinstance(file := settings.get("file"), str):
        try:
            parts["file"] = [hash_file(Path(file)), Path(file).name]
        except OSError as error:
            raise InputError(f"{file}: cannot be read: {error.strerror}") from None
    return parts


def make_plan(recipe: SizedRecipe, folder: Path, discard_changes: bool = False) -> Plan:
    settings = _by_content(recipe.model_dump(mode="json"))

    def using(*names: str) -> list[Any]:
        return [settings[name] for name in names]

    landscape = _key(
        "landscape", *using("seed", "size", "cell_size", "landscape", "geology", "climate", "masks", "lakes")
    )
    network = _key("network", landscape, *using("rivers", "deltas"))
    regions, palette = [], settings["voxels"].pop("palette")
    for window in Window(0, 0, *recipe.size).tiles(recipe.region_size):
        terrain = _key("terrain", landscape, window, margin(recipe), *using("detail", "droplets", "thermal"))
        surface = _key("surface", terrain, network, *using("weather"))
        ground = _key("ground", surface, *using("sea_level", "datum", "block_height", "voxels", "fluids"))
        key = _key("region", ground, palette, *using("splat"))
        regions.append(Task(stage="regions", key=key, window=window, terrain_key=terrain, ground_key=ground))
    settle = _key("settle", [task.key for task in regions])
    stages: dict[Stage, tuple[Task, ...]] = {
        "landscape": (Task(stage="landscape", key=landscape),),
        "network": (Task(stage="network", key=network),),
        "regions": tuple(regions),
        "settle": (Task(stage="settle", key=settle),),
        "publish": (Task(stage="publish", key=_key("publish", settle)),),
    }
    return Plan(recipe=recipe, folder=folder.absolute(), stages=stages, discard_changes=discard_changes)
