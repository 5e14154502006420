"""A world's drawn features, and those of its maps, as GeoJSON in cells or in longitude and latitude."""

import shutil
import tempfile
from pathlib import Path, PurePosixPath
from typing import Any

from worldbake_pipeline.base.errors import StoreError
from worldbake_pipeline.elevation.vectors.placing import MapFrame
from worldbake_pipeline.recipe.features.files import Map
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.store import files
from worldbake_pipeline.store.reading.world import World
from worldbake_pipeline.terrain.sketch.geojson import Place, to_feature_collection
from worldbake_pipeline.terrain.sketch.maps import read_map, roads_and_cover


def world_frame(world: World) -> MapFrame:
    return MapFrame(world.size, world.manifest.georeference)


def _mapped(world: World, number: int) -> list[dict[str, Any]]:
    """The roads and the land cover of one of the recipe's maps, read again from the world's own copy of its file."""
    recipe, provenance = SizedRecipe.model_validate(world.manifest.recipe), world.manifest.provenance
    entry = recipe.features[number]
    assert isinstance(entry, Map)
    if not (kept := provenance.inputs.get(f"features.{number}.file") if provenance else None):
        raise StoreError(f"{world.path}: has no copy of {entry.label}")
    with tempfile.TemporaryDirectory() as folder:
        copies = [Path(folder, PurePosixPath(file.name).name) for file in kept]
        for file, copy in zip(kept, copies, strict=True):
            files.verify_once(world.path, file)
            shutil.copyfile(files.on_disk(world.path / file.file), copy)
        found = read_map(entry.model_copy(update={"file": copies[0]}), world_frame(world))
    return [part.model_dump(mode="json") for part in roads_and_cover(found, entry, recipe, world.cell_size, True)]


def sketch_collection(world: World, place: Place | None) -> dict[str, Any]:
    """In the recipe's order, with each map's roads and land cover in its place."""
    features, surveys = list[dict[str, Any]](), {}
    for number, keys in enumerate(world.manifest.recipe.get("features", ())):
        if survey := world.manifest.surveys.get(str(number)):
            surveys[str(len(features))] = survey
        features += _mapped(world, number) if keys["kind"] == "map" else [keys]
    return to_feature_collection(features, surveys, place)
