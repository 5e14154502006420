"""Preparing a recipe's features: reading them from files, scaling them to the world, and validating them."""

import math
from collections.abc import Callable
from typing import Any

from worldbake_pipeline.base.documents import read_start
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.recipe.features import MAX_FEATURES, MAX_POINTS, DrawnFeature, FeatureFile, Road
from worldbake_pipeline.recipe.model import SizedRecipe

# The total of all GeoJSON that one recipe names.
MAX_BYTES = 16 << 20


def _scale_feature(feature: DrawnFeature, across: float, down: float, heights: bool) -> DrawnFeature:
    """Scale positions, sizes and heights together, so that slopes are unchanged. A road keeps its width."""

    def moved(part: Any) -> Any:
        is_point = part and not isinstance(part[0], tuple)
        return (round(part[0] * across, 2), round(part[1] * down, 2)) if is_point else tuple(map(moved, part))

    keys, fields = {name: value for name, value in feature if value is not None}, type(feature).model_fields
    changes = {name: moved(keys[name]) for name in keys.keys() & {"at", "path", "outline", "holes"}}
    scaled = {"radius", "width", "height", "level"} if heights else {"radius", "width"}
    for name in () if isinstance(feature, Road) else keys.keys() & scaled:
        least = max(getattr(bound, "ge", -math.inf) for bound in fields[name].metadata)
        most = min(getattr(bound, "le", math.inf) for bound in fields[name].metadata)
        changes[name] = min(max(keys[name] * min(across, down), least), most)
    return feature.model_copy(update=changes)


def resolve_features(
    recipe: SizedRecipe, origin: str, admit: Callable[[SizedRecipe], None] | None = None
) -> SizedRecipe:
    """The recipe with only plain features, in the world's own cells. Raises if they conflict.

    `admit` may refuse it before any geometry is made.
    """
    if not recipe.features:
        return recipe
    from worldbake_pipeline.terrain.sketch.geojson import read_features  # GEOS is slow to load
    from worldbake_pipeline.terrain.sketch.validation import sketch_errors

    features, budget, points = list[DrawnFeature](), MAX_BYTES, 0
    for entry in recipe.features:
        if isinstance(entry, FeatureFile):
            raw = read_start(entry.file, budget + 1)
            if (budget := budget - len(raw)) < 0:
                raise InputError(f"{entry.file}: a recipe's files of features may hold {MAX_BYTES >> 20} MiB in all")
            added = list(read_features(raw, entry.file))
        else:
            added = [entry]
        features += added
        if len(features) > MAX_FEATURES:
            raise InputError(f"{origin}: features: there are more than the limit of {MAX_FEATURES:,}")
        if (points := points + sum(len(feature.points) for feature in added)) > MAX_POINTS:
            raise InputError(f"{origin}: features: they have {points:,} points, over the limit of {MAX_POINTS:,}")
    if recipe.drawn_size and recipe.drawn_size != recipe.size:
        across, down = (side / drawn for side, drawn in zip(recipe.size, recipe.drawn_size, strict=True))
        heights = recipe.landscape.file is None  # a file's ground keeps its metres at any size
        features = [_scale_feature(feature, across, down, heights) for feature in features]
    recipe = recipe.model_copy(update={"features": tuple(features), "drawn_size": None})
    if admit:
        admit(recipe)
    if found := sketch_errors(recipe):
        raise InputError("\n".join(f"{origin}: features: {error}" for error in found))
    return recipe
