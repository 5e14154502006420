"""Preparing a recipe's features: reading them from files, placing them on the world, and validating them."""

import math
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from worldbake_pipeline.bake.loading.painted_maps import resolve_legends
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.raster import check_readable
from worldbake_pipeline.elevation.vectors.placing import (
    MAX_SYSTEMS,
    MapFrame,
    fitted_frame,
    in_cells,
    off_the_map,
    with_crs,
)
from worldbake_pipeline.elevation.vectors.readers import is_extract, read_vectors
from worldbake_pipeline.elevation.vectors.records import GEOMETRY_KEYS, Budget, Record
from worldbake_pipeline.elevation.vectors.tangles import refuse_tangles
from worldbake_pipeline.recipe.coordinates import CELLS
from worldbake_pipeline.recipe.features.built import Road
from worldbake_pipeline.recipe.features.drawn import MAX_FEATURES, MAX_POINTS, DrawnFeature, Profiled
from worldbake_pipeline.recipe.features.files import FeatureFile, Map
from worldbake_pipeline.recipe.map_classes import classify, is_tagged
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.reshaping.extent import size_errors
from worldbake_pipeline.terrain.sketch import maps, validation
from worldbake_pipeline.terrain.sketch.clipping import clipped_parts
from worldbake_pipeline.terrain.sketch.importing import read_features
from worldbake_pipeline.terrain.sketch.point_values import PointValues, with_sites_placed

# The totals of all the files that are read while a recipe is loaded. A real place's `map` is read by the bake.
MAX_BYTES, MAX_RECORDS, MAX_READ_POINTS = 16 << 20, 100_000, 2_000_000
MAX_MAPS = 8


class FeatureSource(NamedTuple):
    """An entry of `features`, and its records. They have their CRS, and are not in cells yet."""

    entry: DrawnFeature | FeatureFile
    origin: str
    drawn: list[Record]
    mapped: list[Record]


def _scale_feature(feature: DrawnFeature, across: float, down: float, upward: float) -> DrawnFeature:
    """Scale positions, sizes and heights. A road keeps its width."""

    def moved(part: Any) -> Any:
        if isinstance(part, str):  # a site's name
            return part
        is_point = part and not isinstance(part[0], tuple | str)
        return (round(part[0] * across, 2), round(part[1] * down, 2)) if is_point else tuple(map(moved, part))

    keys, fields = {name: value for name, value in feature if value is not None}, type(feature).model_fields
    changes = {name: moved(keys[name]) for name in keys.keys() & {"at", "path", "outline", "holes"}}
    sideways = 1.0 if isinstance(feature, Road) else min(across, down)
    factors = dict.fromkeys(("radius", "width"), sideways) | dict.fromkeys(("height", "level", "depth"), upward)
    for name in keys.keys() & factors:
        least = max(getattr(bound, "ge", -math.inf) for bound in fields[name].metadata)
        most = min(getattr(bound, "le", math.inf) for bound in fields[name].metadata)
        changes[name] = min(max(keys[name] * factors[name], least), most)
    for name, factor, least, most in ("heights", upward, -12_000, 100_000), ("widths", sideways, 1, 16_384):
        if keys.get(name):
            changes[name] = tuple(one and float(np.clip(one * factor, least, most)) for one in keys[name])
    return feature.model_copy(update=changes)


def _scaled(features: list[DrawnFeature], recipe: SizedRecipe) -> list[DrawnFeature]:
    """Features in cells, from the map that they were drawn on to the world. Slopes are unchanged."""
    across, down = (side / drawn for side, drawn in zip(recipe.size, recipe.drawn_size or recipe.size, strict=True))
    upward = min(across, down) * (recipe.cell_size / (recipe.drawn_cell_size or recipe.cell_size))
    if (across, down, upward) == (1, 1, 1):
        return features
    upward = upward if recipe.landscape.file is None else 1  # a file's ground keeps its metres at any size
    return [_scale_feature(feature, across, down, upward) for feature in features]


def _warn_of_scaled_heights(recipe: SizedRecipe, origin: str) -> None:
    """With fewer and larger cells, the map may be meant as a smaller one, or as a preview of the same."""
    share = min(side / drawn for side, drawn in zip(recipe.size, recipe.drawn_size or recipe.size, strict=True))
    if share < 1 <= recipe.cell_size * share and not recipe.drawn_cell_size and recipe.landscape.generated:
        warnings.warn(
            f"{origin}: features: their heights are scaled by {share:.3g}, as the map is. To keep them with larger "
            f"cells, set drawn_cell_size = {recipe.cell_size * share:g}.",
            stacklevel=2,
        )


def _as_record(feature: DrawnFeature, origin: str) -> list[Record]:
    keys = vars(feature)
    for key in (key for key in GEOMETRY_KEYS.values() if keys.get(key) and feature.points):
        rings = [[*ring, ring[0]] for ring in (keys[key], *keys["holes"])] if key == "outline" else None
        return [Record({}, key, [[np.array(line).reshape(-1, 2) for line in rings or [feature.points]]], origin)]
    return []


def _inline_source(feature: DrawnFeature, frame: MapFrame, origin: str) -> FeatureSource:
    """A recipe's own positions are cells, unless `crs` says otherwise, or they are plainly degrees on this very map."""
    records, crs = _as_record(feature, origin := f"{origin}: features: {feature.label}"), feature.crs
    if crs is None and records and frame.place and frame.place.crs:
        points = np.vstack(records[0].arrays)
        if (np.abs(points) <= (180, 90)).all() and (np.abs(points - points.round(2)) > 1e-9).any():
            crs = "EPSG:4326" if frame.touched([points], "EPSG:4326").any() else None
    return FeatureSource(feature, origin, with_crs(records, crs, frame, origin) if crs not in (None, CELLS) else [], [])


def _sources(recipe: SizedRecipe, frame: MapFrame, origin: str) -> Iterator[FeatureSource]:
    budget = Budget(MAX_BYTES, MAX_RECORDS, MAX_READ_POINTS, "A real place can take a larger file as kind = map.")
    for entry in recipe.features:
        if not isinstance(entry, FeatureFile | Map):
            yield _inline_source(entry, frame, origin)
        elif frame.place and (isinstance(entry, Map) or is_extract(entry.file)):
            check_readable(entry.file)
            yield FeatureSource(_as_map(entry), str(entry.file), [], [])
        else:
            yield _file_source(entry, read_vectors(entry.file, budget), frame, recipe.drawn_size)


def _file_source(
    entry: FeatureFile | Map, records: list[Record], frame: MapFrame, drawn_size: tuple[int, int] | None
) -> FeatureSource:
    """Beside OpenStreetMap's tags, a line that has other properties is a railway or a fence, and no river."""
    has_tags = is_extract(entry.file) or any(is_tagged(one.properties) and not maps.is_drawn(one) for one in records)

    def is_drawn(record: Record) -> bool:
        return not has_tags or maps.is_drawn(record) or (record.key == "path" and not record.properties)

    records = [record for record in records if is_drawn(record) or classify(record.properties, record.key)]
    if (has_tags and not records) or (isinstance(entry, Map) and all(map(is_drawn, records))):
        raise InputError(f"{entry.file}: has no road, river, lake or land cover, by OpenStreetMap's tags")
    records = with_crs(records, entry.crs, frame, str(entry.file), drawn_size)
    drawn = list(filter(is_drawn, records)) if isinstance(entry, FeatureFile) else []
    return FeatureSource(entry, str(entry.file), drawn, [record for record in records if not is_drawn(record)])


def _as_map(entry: FeatureFile | Map) -> Map:
    return entry if isinstance(entry, Map) else Map(kind="map", **dict(entry))


def _on_the_map(feature: DrawnFeature, key: str, parts: list[list[Array]], size: tuple[int, int]) -> list[DrawnFeature]:
    """A feature that had real coordinates, with what lies on the map of its `parts`, which are in cells."""
    lists, placed = feature.per_point if isinstance(feature, Profiled) else {}, []
    for part in clipped_parts(key, parts, size, decimals=2):
        first, *holes = (tuple(map(tuple, line[: -1 if key == "outline" else None].tolist())) for line in part)
        keys = {key: first[0] if key == "at" else first} | ({"holes": tuple(holes)} if key == "outline" else {})
        keys |= PointValues(parts[0], lists).on(part[0]) if lists else {}
        placed.append(feature.model_copy(update=keys | {"crs": None}))
    return placed


def _placed_inline(source: FeatureSource, frame: MapFrame) -> list[DrawnFeature]:
    """A road that names sites keeps a `crs`, since it can be cut to the map only once they are placed."""
    feature, (record,) = source.entry, source.drawn
    assert isinstance(feature, DrawnFeature)
    if isinstance(feature, Road) and len(feature.points) < len(feature.path):
        try:
            points = iter(frame.to_cells(record.arrays[0], str(record.crs)).tolist())
        except ValueError:
            return []
        path = tuple(stop if isinstance(stop, str) else tuple(next(points)) for stop in feature.path)
        return [feature.model_copy(update={"path": path, "crs": record.crs})]
    parts = in_cells(source.drawn, frame, source.origin)[0].parts
    if record.key == "outline":
        refuse_tangles(record.arrays, source.origin)
    return _on_the_map(feature, str(record.key), parts, frame.size)


def _drawn_features(source: FeatureSource, recipe: SizedRecipe, frame: MapFrame) -> list[DrawnFeature]:
    entry, records = source.entry, source.drawn
    if not isinstance(entry, FeatureFile):
        if records and not (placed := _placed_inline(source, frame)):
            raise off_the_map(records, frame, source.origin)
        return placed if records else _scaled([entry.model_copy(update={"crs": None})], recipe)
    found = read_features(in_cells(records, frame, source.origin), entry.file, frame.size)
    lost = [one for one, parts in zip(records, found, strict=True) if one.parts and one.crs != CELLS and not parts]
    if lost and not any(found):
        raise off_the_map(records, frame, source.origin)
    if lost := [record for record in lost if "kind" in record.properties]:
        warnings.warn(f"{lost[0].origin}: lies off the map, and is left out ({len(lost):,} in all).", stacklevel=2)
    return [
        feature
        for record, parts in zip(records, found, strict=True)
        for feature in (_scaled(parts, recipe) if record.crs == CELLS else parts)
    ]


def _mapped_features(source: FeatureSource, recipe: SizedRecipe, frame: MapFrame, is_real: bool) -> list[DrawnFeature]:
    """A real place keeps its map as one entry. On other land, the map becomes drawn features."""
    entry = source.entry
    assert isinstance(entry, FeatureFile | Map)
    if (is_placed := source.mapped[0].crs != CELLS) and is_real:
        return [_as_map(entry)]
    size = frame.size if is_placed else recipe.drawn_size or frame.size
    found = maps.mapped_shapes(in_cells(source.mapped, frame, source.origin), entry, size)
    metres = recipe.cell_size
    if is_placed and frame.place:
        metres = (frame.place.bounds[2] - frame.place.bounds[0]) / size[0]
    features = maps.roads_and_cover(found, entry, recipe.model_copy(update={"size": size}), metres, is_real=False)
    if not recipe.landscape.supplied:
        features = [*maps.drawn_waters(found, recipe, source.origin), *features]
    elif any(one.row.layer in ("rivers", "lakes") for one in found):
        cause = "they need generated land, or real coordinates and a real place"
        warnings.warn(f"{source.origin}: its rivers and lakes are left out, since {cause}.", stacklevel=2)
    if not features:
        warnings.warn(f"{source.origin}: nothing in it is large enough to show on the map.", stacklevel=2)
    return features if is_placed else _scaled(features, recipe)


def _plain_features(recipe: SizedRecipe, origin: str) -> list[DrawnFeature]:
    named = [entry.file for entry in recipe.features if isinstance(entry, FeatureFile | Map)]
    if len(recipe.drawn(Map)) > MAX_MAPS or sum(map(is_extract, named)) > MAX_MAPS:
        raise InputError(f"{origin}: features: there are more than the limit of {MAX_MAPS} maps")
    if len({entry.crs for entry in recipe.features}) > MAX_SYSTEMS:
        raise InputError(f"{origin}: features: they have more than the limit of {MAX_SYSTEMS} values of crs")
    frame = maps.real_frame(recipe)
    sources, is_real = list(_sources(recipe, frame, origin)), frame.place is not None
    real = [record for source in sources for record in (*source.drawn, *source.mapped) if record.crs != CELLS]
    if real and not is_real:  # all files together, so that they stay in register
        frame = fitted_frame(real, recipe.size, f"{origin}: features")
    features, points = list[DrawnFeature](), 0
    for source in sources:
        if isinstance(source.entry, Map):
            added: list[DrawnFeature] = [] if source.mapped else [source.entry]
        else:
            added = _drawn_features(source, recipe, frame)
        added += _mapped_features(source, recipe, frame, is_real) if source.mapped else []
        features += added
        advice = f". Take less of {source.origin} with `only`." if source.mapped else ""
        if len(features) > MAX_FEATURES:
            raise InputError(f"{origin}: features: there are more than the limit of {MAX_FEATURES:,}{advice}")
        if (points := points + sum(len(vars(feature).get("path") or feature.points) for feature in added)) > MAX_POINTS:
            raise InputError(
                f"{origin}: features: they have {points:,} points, over the limit of {MAX_POINTS:,}{advice}"
            )
    if sum(isinstance(feature, Map) for feature in features) > MAX_MAPS:
        raise InputError(f"{origin}: features: there are more than the limit of {MAX_MAPS} maps")
    if not is_real and any(isinstance(feature, Map) for feature in features):
        raise InputError(f"{origin}: features: a map that another file names needs a real place")
    return [
        part
        for one in with_sites_placed(features, origin)
        for part in (_on_the_map(one, "path", [[np.array(one.points)]], frame.size) if one.crs else [one])
    ]


def resolve_features(
    recipe: SizedRecipe, origin: str, admit: Callable[[SizedRecipe], None] | None = None
) -> SizedRecipe:
    """The recipe with only plain features, in the world's own cells. Raises if they conflict.

    `admit` may refuse it before any geometry is made.
    """
    if recipe.features:
        _warn_of_scaled_heights(recipe, origin)
        placed = {"features": tuple(_plain_features(recipe, origin)), "drawn_size": None, "drawn_cell_size": None}
        recipe = recipe.model_copy(update=placed)
    if not (recipe := resolve_legends(recipe, origin)).features:
        return recipe
    if admit:
        admit(recipe)
    if found := validation.sketch_errors(recipe) or size_errors(recipe):
        raise InputError("\n".join(f"{origin}: features: {error}" for error in found))
    return recipe
