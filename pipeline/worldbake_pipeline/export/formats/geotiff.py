"""GeoTIFFs of the heights and the water, placed where an imported elevation file lay; and a real place's GeoJSON."""

import json

import numpy as np
import rasterio
from rasterio.transform import Affine

from worldbake_pipeline.elevation.projections import DEGREES, vertical_unit
from worldbake_pipeline.export.common.context import Export, SidecarFields
from worldbake_pipeline.export.common.sketch_features import sketch_collection, world_frame
from worldbake_pipeline.export.common.water_features import WATERS, as_geojson
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.compression import digest
from worldbake_pipeline.store.format.layers import LAYERS, TILE

NAMES = ("height", "water_surface", "water_kind")
BLOCK = 4 * TILE
CACHE = 16 << 20  # bytes; GDAL's default grows with the machine


def _placement(export: Export) -> tuple[str | None, Affine]:
    """A generated world has no place on the Earth. It is in metres, from its south-west corner."""
    (width, depth), place, cell = export.world.size, export.world.manifest.georeference, export.world.cell_size
    west, south, east, north = place.bounds if place else (0.0, 0.0, width * cell, depth * cell)
    across, down = (east - west) / width, (south - north) / depth
    transform = Affine(across, 0, west + export.window.x * across, 0, down, north + export.window.z * down)
    return place.crs if place else None, transform


def _write_vectors(export: Export) -> dict[str, str]:
    """The features, and the waters that touch the window, in longitude and latitude. Returns each one's file."""
    world, window, place = export.world, export.window, world_frame(export.world).to_lonlat
    box = window.x - 0.5, window.z - 0.5, window.east - 0.5, window.south - 0.5
    layers = {"features": sketch_collection(world, place)["features"]}
    for name, find in WATERS.items():
        layers[name] = [as_geojson(number, one, place) for number, one in enumerate(find(world)) if one.touches(*box)]
    for name, features in layers.items():
        export.put(f"lonlat/{name}.geojson", json.dumps({"type": "FeatureCollection", "features": features}).encode())
    return {name: f"lonlat/{name}.geojson" for name in layers}


def write(export: Export) -> SidecarFields:
    window, (crs, transform) = export.window, _placement(export)
    parts = list(Window(0, 0, window.width, window.depth).tiles(BLOCK))
    unit, metres_per_unit = (vertical_unit(crs) if crs else None) or ("metre", 1.0)

    def write_layer(name: str) -> None:
        layer, written = LAYERS[name], []
        is_height = layer.dtype == "float32"
        with (
            rasterio.Env(GDAL_CACHEMAX=CACHE),
            rasterio.open(
                export.path(f"{name}.tif"),
                "w",
                driver="GTiff",
                width=window.width,
                height=window.depth,
                count=1,
                dtype=layer.dtype,
                crs=crs,
                transform=transform,
                nodata=np.nan if name == "water_surface" else None,
                tiled=True,
                compress="deflate",
                zlevel=1,
                predictor=3 if is_height else 1,
                bigtiff="if_safer",
            ) as file,
        ):
            file.descriptions, file.units = (layer.meaning,), (unit if is_height else "",)
            for part in parts:
                values = export.world.read(name, window.x + part.x, window.z + part.z, part.width, part.depth)
                if is_height and metres_per_unit != 1:
                    values = (values / np.float64(metres_per_unit)).astype(np.float32)
                file.write(values, 1, window=rasterio.windows.Window(*part))
                written.append(digest(values))
        # GDAL raises nothing if the disk fills while it closes a file.
        with rasterio.Env(GDAL_CACHEMAX=CACHE), rasterio.open(export.path(f"{name}.tif")) as file:
            if written != [digest(file.read(1, window=rasterio.windows.Window(*part))) for part in parts]:
                raise OSError(f"{name}.tif does not read back as it was written")

    for _ in export.each(write_layer, NAMES):
        pass
    is_on_earth = crs and world_frame(export.world).footprint(DEGREES) is not None
    vectors = {"lonlat": _write_vectors(export)} if is_on_earth else {}
    return {"crs": crs, "transform": list(transform)[:6], "height_unit": unit} | vectors
