"""The recipe keys that name a place on the map: `spawn` and `area`."""

import math
import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from worldbake_pipeline.base.validation import suggest_name
from worldbake_pipeline.recipe.features.built import Site

NUMBER_LIST = re.compile(r"\s*-?[\d.]+\s*(,\s*-?[\d.]+\s*)+")


def _cells(value: Any, count: int) -> tuple[int, ...] | None:
    """`count` whole cells from a list, or from text such as `100,200`. None if it is anything else."""
    if isinstance(value, str) and NUMBER_LIST.fullmatch(value):
        value = value.split(",")
    if not isinstance(value, list | tuple) or len(value) != count or any(isinstance(part, bool) for part in value):
        return None
    try:
        return tuple(math.floor(float(part)) for part in value)
    except (TypeError, ValueError, OverflowError):
        return None


def _parse_spawn(value: Any) -> Any:
    if place := _cells(value, 2):
        return place
    if isinstance(value, str) and not NUMBER_LIST.fullmatch(value):
        return value
    raise ValueError(f"must be [x, z], or the name of a site (got {value!r:.60})")


def _parse_area(value: Any) -> Any:
    if value in ("all", "spawn"):
        return value
    if (area := _cells(value, 4)) and min(area[:2]) >= 0 and min(area[2:]) > 0:
        return area
    raise ValueError(
        f"must be all, spawn or [x, z, width, depth], with a corner from 0 and sides from 1 (got {value!r:.60})"
    )


Spawn = Annotated[tuple[int, int] | str, BeforeValidator(_parse_spawn)]
Area = Annotated[Literal["all", "spawn"] | tuple[int, int, int, int], BeforeValidator(_parse_area)]


def site_centre(site: Site) -> tuple[int, int]:
    """A cell in the middle of a site, and inside it whatever its outline."""
    import shapely  # GEOS is slow to load

    area = shapely.Point(site.at) if site.at else shapely.Polygon(site.outline, site.holes)
    centre = area.centroid if area.contains(area.centroid) else area.representative_point()
    return round(centre.x), round(centre.y)


def requested_spawn(spawn: Spawn | None, sites: Sequence[Site], size: tuple[int, int]) -> tuple[int, int] | None:
    """The cell that a recipe asks for: its `spawn`, or else its first site. Raises ValueError if there is no such."""
    if isinstance(spawn, tuple):
        if not all(0 <= cell < side for cell, side in zip(spawn, size, strict=True)):
            raise ValueError(f"[{spawn[0]}, {spawn[1]}] is outside the world's {size[0]} × {size[1]} cells")
        return spawn
    if spawn is not None:
        names = [site.name for site in sites if site.name]
        if not (sites := [site for site in sites if site.name == spawn]):
            hint = suggest_name(spawn, names, "sites") if names else "No site among the features has a name."
            raise ValueError(f"there is no site called {spawn:.100}. {hint}")
    if not sites:
        return None
    x, z = site_centre(sites[0])
    return min(max(x, 0), size[0] - 1), min(max(z, 0), size[1] - 1)
