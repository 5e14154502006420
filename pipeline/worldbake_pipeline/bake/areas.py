"""Which regions a bake or a growth covers."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from worldbake_pipeline.base.errors import InputError, StoreError
from worldbake_pipeline.edits.growth_log import unlisted_areas
from worldbake_pipeline.fluids.springs import spring_centres
from worldbake_pipeline.grids.window import Window, covering_tiles
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.recipe.places import Area
from worldbake_pipeline.store.history.recovery import find_latest
from worldbake_pipeline.store.reading.coverage import Coverage, as_option

Cell = tuple[int, int]
SPAWN_RADIUS = 400  # cells that are baked on every side of the spawn
SPRING_MARGIN = 512  # cells past a spring's stream within which its fluid is expected to come to rest


def parse_area(given: object) -> Area:
    try:
        return TypeAdapter(Area).validate_python(given)
    except ValidationError as error:
        raise InputError(f"area: {error.errors()[0]['ctx']['error']}") from None


def area_window(area: Area, whole: Window, spawn: Cell | None) -> Window:
    """The part of an area that is inside the world. Until the spawn is known, the centre stands in for it."""
    if area == "spawn":
        return Window(*(spawn or (whole.width // 2, whole.depth // 2)), 1, 1).grown(SPAWN_RADIUS).clipped(whole)
    if area == "all":
        return whole
    if not min((inside := Window(*area).clipped(whole)).shape):
        raise InputError(f"area: {as_option(Window(*area))} is outside the world's {whole.width} × {whole.depth} cells")
    return inside


def regions_for(recipe: SizedRecipe, areas: Iterable[Window], crater: Sequence[int] | None) -> list[Window]:
    """The regions that some areas touch, in rows.

    The land around a spring is baked all at once, since its fluid's course decides where plants can stand.
    """
    whole, springs = Window(0, 0, *recipe.size), recipe.fluids.springs
    apart = [
        set(
            covering_tiles(
                [Window(x, z, 1, 1).grown(one.stream + one.radius + SPRING_MARGIN)], recipe.region_size, whole
            )
        )
        for one, (x, z) in zip(springs, spring_centres(springs, whole, crater), strict=True)
    ]
    regions = set(covering_tiles(areas, recipe.region_size, whole))
    while touched := [around for around in apart if around & regions and not around <= regions]:
        regions.update(*touched)
    return sorted(regions, key=lambda region: (region.z, region.x))


def areas_of_bake(recipe: SizedRecipe, folder: Path, spawn: Cell | None) -> list[Window]:
    """The recipe's `area`, and whatever of a world of that size is baked in the folder already: no land is lost."""
    whole, baked, logged = Window(0, 0, *recipe.size), list[Window](), list[Window]()
    with suppress(InputError, StoreError):
        if (manifest := (found := find_latest(folder)).manifest) and manifest.size == recipe.size:
            baked += Coverage.of(manifest).windows
        logged += unlisted_areas(folder, found, whole)
    asked = [area_window(recipe.area, whole, spawn)] if recipe.area else [] if baked else [whole]
    return [*asked, *baked, *logged]
