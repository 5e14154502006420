"""Small vector files in each format, and a real valley for them to lie in."""

import json
import sqlite3
import zipfile
from contextlib import closing
from xml.sax.saxutils import quoteattr

import numpy as np
import rasterio
import rasterio.warp
import shapefile
import shapely

UTM, CORNER = "EPSG:32632", (500_000, 5_100_000)


def write_place(path, heights, cell=30, crs=UTM, corner=CORNER):
    shape = {"height": heights.shape[0], "width": heights.shape[1], "count": 1, "dtype": "float32"}
    transform = rasterio.Affine(cell, 0, corner[0], 0, -cell, corner[1])
    with rasterio.open(path, "w", driver="GTiff", crs=crs, transform=transform, **shape) as file:
        file.write(heights.astype(np.float32), 1)
    return path


def real(cells, crs="EPSG:4326", cell=30):
    """Where the middles of cells of `write_place` lie, as nested lists of the same shape."""
    x, z = np.moveaxis(np.asarray(cells, float) + 0.5, -1, 0)
    moved = rasterio.warp.transform(UTM, crs, np.ravel(CORNER[0] + cell * x), np.ravel(CORNER[1] - cell * z))
    return np.transpose(moved).reshape(np.shape(cells)).round(8).tolist()


def ring(west, north, east, south):
    return [[west, north], [east, north], [east, south], [west, south], [west, north]]


def feature(kind, coordinates, /, **properties):
    return {"type": "Feature", "geometry": {"type": kind, "coordinates": coordinates}, "properties": properties}


def write_geojson(path, *features, crs=None):
    named = {"crs": {"type": "name", "properties": {"name": crs}}} if crs else {}
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features} | named))
    return path


def write_sequence(path, *features, crs=None):
    path.write_text("".join(f"\x1e{json.dumps(one)}\n" for one in features))
    return path


def write_shapefile(path, *features, crs=None):
    names = list(dict.fromkeys(name for one in features for name in one["properties"]))
    with shapefile.Writer(str(path), encoding="cp1252") as writer:
        for name in names:
            writer.field(name, "C", 40)
        for one in features:
            writer.shape(one["geometry"])
            writer.record(*(str(one["properties"].get(name, "")) for name in names))
    path.with_suffix(".cpg").write_text("1252")
    if crs:
        path.with_suffix(".prj").write_text(rasterio.crs.CRS.from_user_input(crs).to_wkt(version="WKT1_ESRI"))
    return path


def write_zipped(path, *features, crs=None):
    write_shapefile(path.with_suffix(".shp"), *features, crs=crs)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for suffix in (".shp", ".shx", ".dbf", ".cpg", ".prj"):
            archive.write(path.with_suffix(suffix), f"layers/Roads{suffix.upper()}")
    return path


def write_geopackage(path, *features, crs=None):
    names, code = list(dict.fromkeys(name for one in features for name in one["properties"])), int(crs.split(":")[1])
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(f"""
            CREATE TABLE gpkg_spatial_ref_sys (srs_id, organization, organization_coordsys_id, definition);
            INSERT INTO gpkg_spatial_ref_sys VALUES ({code}, 'EPSG', {code}, 'as its code says');
            CREATE TABLE gpkg_geometry_columns (table_name, column_name, srs_id);
            INSERT INTO gpkg_geometry_columns VALUES ('my "layer"', 'geom', {code}), ('endless', 'geom', {code});
            CREATE TABLE "my ""layer\""" (fid INTEGER PRIMARY KEY, geom, {", ".join(names)});
            CREATE VIEW endless AS
                WITH RECURSIVE n(geom) AS (SELECT 1 UNION ALL SELECT geom FROM n) SELECT max(geom) FROM n;
        """)
        for one in features:
            blob = b"GP\0\3" + code.to_bytes(4, "little") + bytes(32) + shapely.geometry.shape(one["geometry"]).wkb
            values = [blob, *map(one["properties"].get, names)]
            database.execute(f'INSERT INTO "my ""layer""" VALUES (NULL{", ?" * len(values)})', values)
    return path


def osm_xml(ways, relations=(), sign=1, nodes_last=False):
    """A way is its points and tags. A relation is its ways' indices and tags. A point that is None is missing."""
    ids = {}

    def tags(given):
        return "".join(f"<tag k={quoteattr(key)} v={quoteattr(value)}/>" for key, value in given.items())

    def refs(points):
        return "".join(
            f'<nd ref="{sign * (ids.setdefault(tuple(at), 9000 - len(ids)) if at else 1)}"/>' for at in points
        )

    body = [f'<way id="{sign * n}">{refs(points)}{tags(given)}</way>' for n, (points, given) in enumerate(ways, 1)]
    for number, (members, given) in enumerate(relations, 1):
        listed = "".join(f'<member type="way" ref="{sign * (member + 1)}" role=""/>' for member in members)
        body.append(f'<relation id="{sign * number}">{listed}{tags(given | {"type": "multipolygon"})}</relation>')
    nodes = [f'<node id="{sign * n}" lon="{lon:.7f}" lat="{lat:.7f}"/>' for (lon, lat), n in ids.items()]
    return f'<osm version="0.6">{"".join([*body, *nodes] if nodes_last else [*nodes[::-1], *body])}</osm>'
