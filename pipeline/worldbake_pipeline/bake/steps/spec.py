"""What a step declares: the values that it reads and writes, the settings that it uses, and how far it reaches."""

import functools
import hashlib
import json
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

import shapely
from pydantic_core import to_jsonable_python

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.fingerprint import fingerprint
from worldbake_pipeline.elevation.formats.sidecars import with_sidecars
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.store.files import hash_file
from worldbake_pipeline.store.format.layers import LAYERS

Values = Mapping[str, Any]
StepFunction = Callable[[Window, Values, SizedRecipe], Values]
# Files that are read without GDAL, and have no CRS unless a sidecar gives one.
WITHOUT_GDAL = (".npy", ".raw", ".r16", ".r32", ".exr")
# Values of `StepSpec.paint_order`, and the name of the step that paints.
CARVED, GROWN, BUILT, FLOWING = 10, 20, 30, 40
STRATA = "strata"


@dataclass(frozen=True)
class StepSpec:
    """One step of a table. Lists of names are written with spaces between them.

    `run(window, values, recipe)` gets only the values in `reads`, each map cut to the window, and only the recipe's
    dotted keys in `uses`. It must depend on world positions alone, never on where the window happens to lie.
    """

    name: str
    run: StepFunction
    reads: str
    writes: str
    uses: str = ""
    # The distance in cells over which an input affects the result. Outputs are exact this far inside the window.
    reach: int | Callable[[SizedRecipe], int] = 0
    facts: str = ""  # those of `writes` that are JSON figures, stored in the region's record
    cached: bool = False  # whether its maps go in the step cache, because they cost more to compute than to read
    banded: bool = False  # whether idle cores may each run it on a band of rows: it writes only maps, for any window
    version: str = ""  # hashed into the key, for anything else that affects the result
    paints: str = ""  # those of `writes` that are `VoxelRuns`, to be painted over the strata
    paint_order: int = BUILT  # a higher one paints later; equal ones go by the table
    painted: tuple[str, ...] = ()  # further inputs, which `with_painters` sets

    @functools.cached_property
    def inputs(self) -> list[str]:
        return [*self.reads.split(), *self.painted]

    @functools.cached_property
    def outputs(self) -> list[str]:
        return self.writes.split()

    def reach_for(self, recipe: SizedRecipe) -> int:
        return self.reach(restrict_recipe(recipe, self.uses)) if callable(self.reach) else self.reach

    def key(self, recipe: SizedRecipe) -> str:
        """A hash of the step's own code, reach and settings."""
        declared = self.version, self.inputs, self.writes, self.reach_for(recipe)
        return hash_json(code_key(self.run), *declared, settings_key(recipe, self.uses))


StepTable = tuple[StepSpec, ...]


def with_painters(table: StepTable) -> StepTable:
    """A table whose `strata` reads the runs that its steps paint, and no others, in the order of painting."""
    painted = tuple(name for step in sorted(table, key=lambda step: step.paint_order) for name in step.paints.split())
    return tuple(replace(step, painted=painted) if step.name == STRATA else step for step in table)


def value_name(layer: str) -> str:
    """A layer's name among a table's values. Users' layers get a prefix, so they cannot clash with internal maps."""
    return layer if layer in LAYERS else f"own:{layer}"


def restrict_recipe(recipe: SizedRecipe, uses: str) -> SizedRecipe:
    """A view of the recipe with only the keys in `uses`, so that reading an undeclared key fails at once."""
    view = SimpleNamespace()
    for dotted in uses.split():
        *sections, name = dotted.split(".")
        section = view
        for part in sections:
            section = vars(section).setdefault(part, SimpleNamespace())
        setattr(section, name, operator.attrgetter(dotted)(recipe))
    return cast(SizedRecipe, view)


def hash_json(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


@functools.cache
def _library_versions() -> list[str]:
    return [*map(metadata.version, ("numpy", "scipy", "numba", "shapely", "rasterio")), shapely.geos_version_string]


def _named_files(settings: Any) -> Iterator[str]:
    if isinstance(settings, dict) and (file := settings.get("file")):
        yield from [file] if isinstance(file, str) else file
    for part in settings.values() if isinstance(settings, dict) else settings if isinstance(settings, list) else ():
        yield from _named_files(part)


def gdal_versions(recipe: SizedRecipe) -> list[str]:
    """The versions of GDAL and PROJ, if the land's files may need them. They can change while rasterio's does not."""
    names = _named_files(to_jsonable_python([recipe.landscape, recipe.masks]))
    if all(path.suffix.lower() in WITHOUT_GDAL for name in names for path in with_sidecars(Path(name))):
        return []
    import rasterio  # takes a fifth of a second, and most bakes never need it

    return [rasterio.__gdal_version__, rasterio.__proj_version__]


@functools.lru_cache(maxsize=256)
def code_key(function: Callable[..., Any]) -> str:
    """A hash of the code that a function can reach, and of the numerical libraries' versions."""
    return hash_json(fingerprint(function), _library_versions())


def _with_file_hashes(settings: Any) -> Any:
    """Settings with each file's folder replaced by its hash. The name stays: it sets an SRTM tile's scale."""
    if isinstance(settings, list):
        return [_with_file_hashes(part) for part in settings]
    if not isinstance(settings, dict):
        return settings
    parts = {name: _with_file_hashes(part) for name, part in settings.items()}
    if isinstance(file := settings.get("file"), str | list):
        paths = [path for name in ([file] if isinstance(file, str) else file) for path in with_sidecars(Path(name))]
        try:
            parts["file"] = [[hash_file(path), path.name] for path in paths]
        except OSError as error:
            raise InputError(f"{error.filename or file}: cannot be read: {error.strerror}") from None
    return parts


def settings_key(recipe: SizedRecipe, uses: str) -> str:
    """A hash of the values of some dotted keys, and of the files that they name."""
    settings = {name: operator.attrgetter(name)(recipe) for name in uses.split()}
    return hash_json(_with_file_hashes(to_jsonable_python(settings)))


def chain_keys(table: Iterable[StepSpec], own: Mapping[str, str], sources: Mapping[str, str]) -> dict[str, str]:
    """Each step's full key: a hash of its `own` key and the keys of all that it reads. `sources` are by name."""
    keys, of_values = {}, dict(sources)
    for step in table:
        keys[step.name] = hash_json(own[step.name], [of_values[name] for name in step.inputs])
        of_values |= dict.fromkeys(step.outputs, keys[step.name])
    return keys
