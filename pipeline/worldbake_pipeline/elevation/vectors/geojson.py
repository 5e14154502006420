"""Reading GeoJSON: one document, or a sequence of them."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from worldbake_pipeline.base.documents import decode, read_start
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.validation import describe_json_error
from worldbake_pipeline.elevation.vectors.records import Budget, Record, clean_properties, geometry_records, type_of
from worldbake_pipeline.recipe.coordinates import crs_code


def _documents(text: str) -> Iterator[Any]:
    """`osmium export` and QGIS can write a feature to a line, with or without RFC 8142's separator."""
    text, decoder, end = text.replace("\x1e", " ").rstrip(), json.JSONDecoder(), 0
    while end < len(text) or not end:
        while text[end : end + 1].isspace():
            end += 1
        document, end = decoder.raw_decode(text, end)
        yield document


def _named_crs(document: Any) -> str | None:
    """The member `crs`, which RFC 7946 dropped and GDAL still writes."""
    if not (member := document.get("crs")):
        return None
    keys = (member.get("properties") or {}) if isinstance(member, dict) else {"name": member}
    name = str(keys.get("name", keys.get("code", keys.get("href"))))
    return crs_code(name) or json.dumps(name[:80], ensure_ascii=False)  # quoted, so that PROJ never takes it


def _features(node: Any) -> Iterator[tuple[Any, Any]]:
    """Each feature's properties and geometry."""
    if type_of(node) == "FeatureCollection":
        for part in node["features"]:
            yield from _features(part)
    else:
        yield (node.get("properties") or {}, node.get("geometry")) if type_of(node) == "Feature" else ({}, node)


def read_geojson(path: Path, budget: Budget) -> list[Record]:
    raw = read_start(path, budget.left("size") + 1)
    budget.spend(path, size=len(raw))
    records, count = list[Record](), 0
    try:
        for document in _documents(decode(raw)):
            if "elements" in document or document.get("type") == "Topology":
                raise InputError(f"{path}: is Overpass's own JSON or TopoJSON. Export it as GeoJSON, or as .osm.")
            crs = _named_crs(document)
            for properties, geometry in _features(document):
                origin = f"{path}: feature {count + 1}"
                records += geometry_records(geometry, clean_properties(properties, origin), path, origin, crs, budget)
                count += 1
    except InputError:
        raise
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: {describe_json_error(error)}") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError):
        raise InputError(f"{path}: not GeoJSON, at its feature {count + 1}") from None
    return records
