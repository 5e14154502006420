"""What growing an area would bake, and the limits on disk that hold for requests and jobs alike."""

from collections.abc import Iterable
from pathlib import Path

from worldbake_flows.jobs.errors import DiskFullError
from worldbake_flows.settings import ServiceSettings
from worldbake_pipeline.bake.limits import disk_per_cell
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.store import files
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.store.reading.coverage import Coverage


def count_cells(windows: Iterable[Window]) -> int:
    return sum(window.width * window.depth for window in windows)


def _whole_regions(coverage: Coverage, area: Window) -> Window:
    """The regions that an area touches. It may reach past the world's edge, as the land around a player does."""
    whole = coverage.whole
    if not min((inside := area.clipped(whole)).shape):
        raise InputError(f"area: {list(area)} is outside the world's {whole.width} × {whole.depth} cells")
    return inside.snapped(coverage.side).clipped(whole)


def unbaked_cells(coverage: Coverage, area: Window) -> int:
    """The cells of `unbaked_regions`. This is quick for an area of any size."""
    touched = _whole_regions(coverage, area)
    return count_cells([touched]) - count_cells(coverage.parts(touched))


def unbaked_regions(coverage: Coverage, area: Window) -> list[Window]:
    regions = _whole_regions(coverage, area).tiles(coverage.side)
    return [region for region in regions if not coverage.has(region.x, region.z)]


def recipe_for_estimates(manifest: Manifest) -> SizedRecipe:
    """A world's recipe without its drawn features, which are slow to validate and cost a growth little."""
    return SizedRecipe.model_validate(manifest.recipe | {"features": [], "exports": [], "spawn": None})


def bytes_per_cell(manifest: Manifest) -> float:
    return disk_per_cell(recipe_for_estimates(manifest), manifest.stored_layers)


def world_bytes(folder: Path) -> int:
    """All that a world's folder holds, with its history and its cache."""
    return sum(size for _, (_, _, size) in files.walk(folder))


def check_disk(settings: ServiceSettings, name: str, used: float, needed: float) -> None:
    """Refuse to add `needed` bytes to a world that has `used`."""
    if used + needed > settings.max_world_bytes:
        raise DiskFullError(
            f"world: {name} takes {used / 1e9:,.2f} GB, and may need {needed / 1e9:,.2f} GB more for this growth. "
            f"WORLDBAKE_MAX_WORLD_BYTES allows {settings.max_world_bytes / 1e9:,.2f} GB. Prune it, or raise that."
        )
    if (free := files.free_space(settings.worlds / name)) - needed < settings.min_free_bytes:
        raise DiskFullError(
            f"world: this growth may need {needed / 1e9:,.2f} GB, and the disk has {free / 1e9:,.2f} GB free, "
            f"of which WORLDBAKE_MIN_FREE_BYTES reserves {settings.min_free_bytes / 1e9:,.2f} GB."
        )
