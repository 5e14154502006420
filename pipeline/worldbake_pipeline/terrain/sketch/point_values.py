"""The lists that have an entry for each point of a path: `heights`, `widths`, and a road's `sites`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy
import shapely

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.base.validation import suggest_name
from worldbake_pipeline.recipe.features.built import Road, Site
from worldbake_pipeline.recipe.features.drawn import DrawnFeature
from worldbake_pipeline.terrain.sketch.clipping import EDGE_SNAP, SIMPLIFY_POINTS
from worldbake_pipeline.terrain.sketch.geometry import chainage, shape_of

TOLERANCE = 0.25  # metres of height, or cells of width, by which thinning may change a path


def interpolated(values: Sequence[float | None], along: Array, places: Array) -> Array:
    """The values at some distances along a path whose points lie `along` it. NaN beyond the outermost that is given."""
    given = np.array(values, float)
    if not (known := np.isfinite(given)).any():
        return np.full(np.shape(places), np.nan)
    return np.interp(places, along[known], given[known], np.nan, np.nan)


class PointValues:
    """Some lists of a feature as it was drawn, for what is left of it once it is joined, cut and thinned."""

    def __init__(self, lines: Sequence[Array], lists: Mapping[str, Sequence[Any]]) -> None:
        """Each list has an entry for each point of the lines, in order."""
        self._lists, self._points = lists, np.vstack(lines)
        self._tree, self._along = scipy.spatial.KDTree(self._points), chainage(self._points)

    def needed(self, line: Array) -> Array:
        """Bool [points]: those of a line that thinning must keep, or its values would change."""
        needed, along = np.zeros(len(line), np.bool_), chainage(line)
        for key, values in self.on(line).items():
            given = np.flatnonzero([value is not None for value in values])
            needed[given if key == "sites" or given.size < 2 else []] = True
            for first in range(0, given.size - 1, SIMPLIFY_POINTS) if key != "sites" else ():
                rows = [(along[at], values[at], at) for at in given[first : first + SIMPLIFY_POINTS + 1].tolist()]
                kept = shapely.get_coordinates(shapely.LineString(rows).simplify(TOLERANCE), include_z=True)
                needed[kept[:, 2].astype(int)] = True
        return needed

    def on(self, line: Array) -> dict[str, tuple[Any, ...]]:
        """The lists for a line through some of the points. An end at which it was cut gets interpolated values."""
        gaps, nearest = self._tree.query(line)
        lists = {key: [values[at] for at in nearest.tolist()] for key, values in self._lists.items()}
        for end in np.flatnonzero(gaps > 2 * EDGE_SNAP).tolist():
            along = np.array(shapely.LineString(self._points).project(shapely.Point(line[end])))
            for key, values in self._lists.items():
                value = np.nan if key == "sites" else float(interpolated(values, self._along, along))
                lists[key][end] = None if np.isnan(value) else round(value, 2)
        return {key: tuple(values) for key, values in lists.items()}


def _middle(site: Site) -> tuple[float, float]:
    """A point in it: the centroid, unless the outline bends around that."""
    if site.at:
        return site.at
    shape = shapely.make_valid(shape_of(site))
    point = shape.centroid if shape.contains(shape.centroid) else shape.point_on_surface()
    return round(point.x, 2), round(point.y, 2)


def with_sites_placed(features: Sequence[DrawnFeature], origin: str) -> list[DrawnFeature]:
    """The features, with each point of a road that names a site at that site, and its name in `sites`."""
    named = defaultdict[str, list[Site]](list)
    for site in features:
        if isinstance(site, Site) and site.name:
            named[site.name].append(site)

    def place(road: Road, name: str) -> tuple[float, float]:
        if len(found := named.get(name, [])) == 1:
            return _middle(found[0])
        if found:
            cause = f"which could be {found[0].label} or {found[1].label}. Rename one."
        else:
            cause = f"and no site has that name. {suggest_name(name, named, 'sites') if named else ''}".strip()
        raise InputError(f"{origin}: features: {road.label} leads to {name}, {cause}")

    def placed(road: Road) -> Road:
        stops = list(zip(road.path, road.sites or [None] * len(road.path), strict=True))
        if not any(names := tuple(point if isinstance(point, str) else name for point, name in stops)):
            return road
        path = tuple(place(road, name) if name else point for point, name in zip(road.path, names, strict=True))
        return road.model_copy(update={"path": path, "sites": names})

    return [placed(one) if isinstance(one, Road) else one for one in features]
