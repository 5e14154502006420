"""From a preset's name, a file or a dictionary, plus overrides, to a validated recipe."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from worldbake_pipeline.bake.loading import python_generators
from worldbake_pipeline.bake.loading.features import resolve_features
from worldbake_pipeline.bake.loading.structures import resolve_structures
from worldbake_pipeline.bake.loading.unused_keys import refuse_unused_keys
from worldbake_pipeline.base import documents
from worldbake_pipeline.base.bundled import presets
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.validation import FieldError, suggest_name, to_input_error
from worldbake_pipeline.elevation import readers
from worldbake_pipeline.elevation.ambiguity import refuse_doubts
from worldbake_pipeline.elevation.archives import expand_folders
from worldbake_pipeline.elevation.formats.ascii_grid import is_ascii_grid
from worldbake_pipeline.fluids.baking import recipe_catalogue
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.features.built import Site
from worldbake_pipeline.recipe.host_sizes import DEFAULT_SIDE, LARGEST_SIDE
from worldbake_pipeline.recipe.landscape import MAX_FILE_DETAIL
from worldbake_pipeline.recipe.model import SMALLEST_SIDE, Recipe, SizedRecipe
from worldbake_pipeline.recipe.places import requested_spawn
from worldbake_pipeline.terrain.geology.relief import fitted_voxel_height
from worldbake_pipeline.terrain.landscape.blockout.recognition import looks_like_blockout, plausible_cell_size

RecipeSource = str | os.PathLike[str] | Mapping[str, Any] | list[str | os.PathLike[str]]
WIDEST_CELL = 100_000.0  # metres; a file of whole degrees is resampled to this


def parse_assignment(text: str) -> tuple[str, Any]:
    """One KEY=VALUE of the command line. Only lists, tables and null need more than the text."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not key or not equals:
        raise InputError(f"--set {text}: expected KEY=VALUE, such as seed=7")
    if value.startswith(("[", "{", '"', "'")) or value == "null":
        return key, documents.parse(value, ".yaml", f"--set {key}")
    return key, value


def _merge(document: dict[str, Any], changes: Mapping[str, Any]) -> None:
    """Apply nested or dotted keys, keeping their siblings."""
    for dotted, value in changes.items():
        key, dot, rest = dotted.partition(".")
        value = {rest: value} if dot else value
        if isinstance(value, dict):
            if not isinstance(document.get(key), dict):
                document[key] = {}
            _merge(document[key], value)
        else:
            document[key] = value


def _absolute(name: Any, folder: Path) -> Any:
    if not isinstance(name, str | os.PathLike):
        return name
    if not os.path.exists(folder / name):  # noqa: PTH110
        name = os.fspath(name).replace("\\", "/")  # written on Windows
    return str((folder / os.path.expanduser(name)).absolute())  # noqa: PTH111


def _resolve_paths(document: Any, folder: Path) -> None:
    """Make the document's paths absolute. A key that holds a path is always called `file`."""
    if isinstance(document, dict) and (file := document.get("file")) is not None:
        is_list = isinstance(file, list | tuple)
        document["file"] = [_absolute(name, folder) for name in file] if is_list else _absolute(file, folder)
    for part in document.values() if isinstance(document, dict) else document if isinstance(document, list) else ():
        _resolve_paths(part, folder)


def _read_document(source: RecipeSource) -> tuple[dict[str, Any], str, Path]:
    """Return the keys, the name to use in errors, and the folder that relative paths start from."""
    if isinstance(source, Mapping):
        return documents.normalize_document(source, "recipe"), "recipe", Path()
    if not isinstance(source, str | os.PathLike):
        return {"landscape": {"file": list(source)}}, "tiles", Path()
    path, known = Path(source), presets()
    if str(source).lower() in known:
        path = known[str(source).lower()]
        return documents.read(path), f"preset {path.stem}", path.parent
    if not os.path.exists(path):  # noqa: PTH110 (unlike Path.exists, it accepts any name)
        raise InputError(f"{source}: no such file or preset. {suggest_name(str(source), known, 'presets')}")
    if path.suffix.lower() in documents.SUFFIXES:
        return documents.read(path), str(path), path.parent
    if path.is_dir() and (path / "world.json").exists():
        raise InputError(f"{path}: is a baked world, not a recipe or a folder of tiles")
    is_note = path.suffix.lower() == ".txt" and path.is_file() and not is_ascii_grid(path)
    if (path.suffix.lower() in readers.SUFFIXES and not is_note) or path.is_dir():
        return {"landscape": {"file": str(path)}}, str(path), Path()
    kinds = ", ".join(suffix for suffix in (*documents.SUFFIXES, *readers.SUFFIXES) if suffix != ".txt")
    raise InputError(
        f"{path}: not a recipe or an elevation file; the name must end in one of {kinds}. "
        "gdal_translate turns most other rasters into a GeoTIFF."
    )


def _has_key(document: Any, parts: list[str]) -> bool:
    if not parts or isinstance(document, list):
        return True
    return isinstance(document, dict) and parts[0] in document and _has_key(document[parts[0]], parts[1:])


def _origin_of(problem: FieldError, origin: str, changes: dict[str, Any]) -> str:
    """Blame the overrides for a key that they set, and the recipe for any other."""
    keys = [part for part in problem.path if isinstance(part, str)]
    return "--set" if keys and _has_key(changes, keys) else origin


def _resolve_size(recipe: Recipe, origin: str, one_number: bool) -> SizedRecipe:
    """Fill in the size and the cell size. Either one alone resamples a file over its own extent."""
    size, cell_size = recipe.size, recipe.cell_size
    if recipe.landscape.file is None:
        size, cell_size = size or (DEFAULT_SIDE, DEFAULT_SIDE), cell_size or 1.0
    else:
        named = recipe.landscape.file
        tiles = expand_folders([named] if isinstance(named, Path) else named, tuple(readers.OPENERS))
        # A folder becomes its files, so that the recipe says what was baked, and can be keyed and uploaded.
        landscape = recipe.landscape.model_copy(update={"file": tiles[0] if len(tiles) == 1 else tuple(tiles)})
        if size and cell_size and not one_number and landscape.reproject is None:  # they stretch the file as it is
            landscape = landscape.model_copy(update={"reproject": False})
        with readers.open_elevation(tiles, landscape, smooth=False) as file:
            refuse_doubts(file)
            if landscape.blockout is None and looks_like_blockout(file, landscape):
                landscape = landscape.model_copy(update={"blockout": True})
            if not landscape.blockout:
                file.warn_of_terraces()
            elif not (cell_size or file.spacing):
                cell_size = plausible_cell_size(file, landscape, max(size or file.grid.shape))
        # A sized recipe has both keys, so it must say itself that its size is the reprojected file's.
        reproject = bool(file.covers) if file.can_reproject else recipe.landscape.reproject
        recipe = recipe.model_copy(update={"landscape": landscape.model_copy(update={"reproject": reproject})})
        east, south = file.extent
        finest = min(min(file.spacing or (1.0,)) / recipe.landscape.amplify, WIDEST_CELL)
        if file.spacing is None:  # an image has no extent of its own, so its cells are as large as the recipe says
            per_cell = finest if size is None else max(east, south) / size[0] if one_number else east / size[0]
            factor = (cell_size or 1.0) / per_cell
            east, south, finest = east * factor, south * factor, finest * factor
        if size is None or one_number:
            pitch = max(east, south) / size[0] if size else cell_size or finest
            size = round(east / pitch), round(south / pitch)
            cell_size = cell_size or (pitch if file.spacing else 1.0)
        elif cell_size is None:
            cell_size = east / size[0]
            if abs(south / cell_size - size[1]) > 1 + south / east:
                raise InputError(
                    f"{origin}: size: the file's proportions need [{size[0]}, {round(south / cell_size)}]. "
                    "Give one number, or set cell_size too to stretch it."
                )
        if min(size) < SMALLEST_SIDE or max(size) > LARGEST_SIDE:
            raise InputError(
                f"{origin}: size: the file gives {size[0]} × {size[1]} cells, and each side must be from "
                f"{SMALLEST_SIDE} to {LARGEST_SIDE:,}. Set size or cell_size to resample it."
            )
    return SizedRecipe.model_validate(dict(recipe) | {"size": size, "cell_size": cell_size})


def load_recipe(
    source: RecipeSource,
    overrides: Mapping[str, Any] | None = None,
    stored: bool = False,
    admit: Callable[[SizedRecipe], None] | None = None,
) -> SizedRecipe:
    """A `stored` recipe was accepted earlier, as a world's or a job's, and may keep keys that have no effect."""
    keys, origin, folder = _read_document(source)
    document: dict[str, Any] = {}
    changes: dict[str, Any] = {}
    _merge(document, keys)
    _resolve_paths(document, folder)
    _merge(changes, documents.normalize_document(overrides or {}, "--set"))
    _resolve_paths(changes, Path())
    _merge(document, changes)
    size = document.get("size")
    one_number = isinstance(size, int | float) or (isinstance(size, str) and not re.search(r"\d\s*[xX×]", size))
    objects = python_generators.extract_generators(document.get("landscape"))
    try:
        recipe = _resolve_size(Recipe.model_validate(document), origin, one_number)
        if recipe.landscape.blockout:  # which implies other defaults than a survey's
            document["landscape"]["blockout"] = True
            recipe = _resolve_size(Recipe.model_validate(document), origin, one_number)
    except ValidationError as error:
        raise to_input_error(
            error, lambda problem: _origin_of(problem, origin, changes), Recipe, brackets=True
        ) from None
    recipe = resolve_features(recipe, "--set" if "features" in changes else origin, admit)
    try:
        requested_spawn(recipe.spawn, recipe.drawn(Site), recipe.size)
    except ValueError as error:
        raise InputError(f"{'--set' if 'spawn' in changes else origin}: spawn: {error}") from None
    recipe_catalogue(recipe)  # refuses a palette that has no room for the world's blocks
    is_as_surveyed = recipe.landscape.file and recipe.landscape.amplify == 1 and not recipe.landscape.blockout
    if is_as_surveyed and not _has_key(document, ["detail", "limit"]):
        limit = min(recipe.detail.limit, MAX_FILE_DETAIL / recipe.cell_size)
        recipe = recipe.model_copy(update={"detail": recipe.detail.model_copy(update={"limit": limit})})
    if not _has_key(document, ["voxels", "height"]):
        voxels = recipe.voxels.model_copy(update={"height": fitted_voxel_height(recipe)})
        recipe = recipe.model_copy(update={"voxels": voxels})
    if objects:
        python_generators.run_generators(objects, Window(0, 0, *recipe.size), recipe.cell_size)
        document["landscape"] |= {name: getattr(recipe.landscape, name) for name in ("file", "reproject", "water")}
        settled = {"size": recipe.size, "cell_size": recipe.cell_size, "detail": recipe.detail.model_dump()}
        recipe = SizedRecipe.model_validate(document | settled | {"features": recipe.features, "drawn_size": None})
    if stored:
        return recipe
    recipe = resolve_structures(recipe, origin)
    own = None if isinstance(source, str | os.PathLike) and str(source).lower() in presets() else origin
    return refuse_unused_keys(recipe, lambda key: "--set" if _has_key(changes, key) else own)
