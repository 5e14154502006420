"""GeoTIFFs of heights, water and named maps, placed where an elevation file lay; and a real place's GeoJSON."""

import json

import numpy as np
import rasterio
from rasterio.transform import Affine

from worldbake_pipeline.elevation.projections import DEGREES, vertical_unit
from worldbake_pipeline.export.common.context import Export, SidecarFields
from worldbake_pipeline.export.common.named_layers import NamedLayers
from worldbake_pipeline.export.common.sketch_features import sketch_collection, world_frame
from worldbake_pipeline.export.common.water_features import WATERS, as_geojson
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.compression import digest
from worldbake_pipeline.store.format.layers import TILE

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
    named = NamedLayers(export.world, (*NAMES, *(export.settings.layers or ())))
    files = {name: f"{name}.tif" if name in NAMES else f"layer_{name}.tif" for name in named.layers}

    def write_layer(name: str) -> None:
        layer, written = named.layers[name], []
        is_height, bands = name in ("height", "water_surface"), layer.channels or 1
        with (
            rasterio.Env(GDAL_CACHEMAX=CACHE),
            rasterio.open(
                export.path(files[name]),
                "w",
                driver="GTiff",
                width=window.width,
                height=window.depth,
                count=bands,
                dtype=layer.dtype,
                crs=crs,
                transform=transform,
                nodata=np.nan if name == "water_surface" else None,
                tiled=True,
                compress="deflate",
                zlevel=1,
                predictor=3 if layer.dtype == "float32" else 1,
                bigtiff="if_safer",
            ) as file,
        ):
            file.descriptions, file.units = (layer.meaning,) * bands, (unit if is_height else named.unit(name),) * bands
            for part in parts:
                values = named.read(name, part._replace(x=window.x + part.x, z=window.z + part.z))
                if is_height and metres_per_unit != 1:
                    values = (values / np.float64(metres_per_unit)).astype(np.float32)
                values = np.ascontiguousarray(np.moveaxis(np.atleast_3d(values), 2, 0))
                file.write(values, window=rasterio.windows.Window(*part))
                written.append(digest(values))
        # GDAL raises nothing if the disk fills while it closes a file.
        with rasterio.Env(GDAL_CACHEMAX=CACHE), rasterio.open(export.path(files[name])) as file:
            if written != [digest(file.read(window=rasterio.windows.Window(*part))) for part in parts]:
                raise OSError(f"{files[name]} does not read back as it was written")

    for _ in export.each(write_layer, list(files)):
        pass
    is_on_earth = crs and world_frame(export.world).footprint(DEGREES) is not None
    vectors = {"lonlat": _write_vectors(export)} if is_on_earth else {}
    more = named.facts({name: {"file": file} for name, file in files.items() if name not in NAMES})
    return {"crs": crs, "transform": list(transform)[:6], "height_unit": unit} | more | vectors
