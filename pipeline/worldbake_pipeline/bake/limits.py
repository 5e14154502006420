"""Refusing, before any work, a bake that the disk, the memory or the voxels cannot hold."""

import math
from collections.abc import Mapping

from worldbake_pipeline.bake.inputs import input_bytes
from worldbake_pipeline.bake.plan import Plan
from worldbake_pipeline.base.cores import machine_memory, usable_cores
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.grids.window import enclosing
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.store import files
from worldbake_pipeline.store.files.paths import BAKE_CACHE
from worldbake_pipeline.store.format.layers import LAYERS, Layer
from worldbake_pipeline.terrain.geology.relief import relief
from worldbake_pipeline.terrain.landscape import global_grid, sea_floor
from worldbake_pipeline.voxels.scale import fit_scale

# In bytes. Each is above the highest measured value, which is for rough land from edge to edge.
DISK_PER_CELL, DISK_PER_SURVEYED_CELL, DISK_PER_BLOCK = 26, 4, 0.02
MEMORY_PER_CELL, SHARED_MEMORY = 160, 700e6


def affordable_workers(plan: Plan, asked: int | None) -> int:
    """The requested number of workers, or by default one for each core, as far as memory allows."""
    if asked is not None and (not isinstance(asked, int) or not 1 <= asked <= 1024):
        raise InputError(f"workers: must be from 1 to 1024 (got {asked!r})")
    regions = plan.stages["regions"].tasks
    each = MEMORY_PER_CELL * (regions[0].window.width + 256) * (regions[0].window.depth + 256)
    affordable = int(min((machine_memory() - SHARED_MEMORY) / each, 1024))
    if affordable < min(asked or 1, len(regions)):
        raise InputError(
            f"region_size: regions of {plan.recipe.region_size} need about {each / 1e9:.1f} GB for each worker, "
            f"and this machine has {machine_memory() / 1e9:.1f} GB. Lower region_size or the number of workers."
        )
    return asked or min(usable_cores(), affordable)


def disk_per_cell(recipe: SizedRecipe, layers: Mapping[str, Layer]) -> float:
    """The most bytes that baking a cell takes."""
    own = sum(layer.bytes_per_cell for name, layer in layers.items() if name not in LAYERS)
    return DISK_PER_CELL + DISK_PER_BLOCK * recipe.voxels.height + own


def check_disk(plan: Plan, key: str) -> None:
    """`key` names what to lower."""
    recipe = plan.recipe
    if plan.growing:  # listing the cache would cost more as the world grows
        windows = plan.regions
    else:
        done = set(files.names(plan.folder / BAKE_CACHE, r".*\.json"))
        windows = [task.window for task in plan.stages["regions"].tasks if f"{task.key}.json" not in done]
    needed = disk_per_cell(recipe, plan.layers) * sum(window.width * window.depth for window in windows)
    if windows and not plan.growing:  # the world keeps a copy of its inputs
        needed += input_bytes(recipe.model_dump(mode="json"))
        needed += DISK_PER_SURVEYED_CELL * math.prod(recipe.size) * (not recipe.landscape.generated)
    if needed > (free := files.free_space(plan.folder)):
        depth, width = enclosing(plan.regions).shape
        raise InputError(
            f"{key}: {width} × {depth} cells may need {needed / 1e9:,.2f} GB, and the disk of "
            f"{plan.folder} has {free / 1e9:,.2f} GB free. Lower {key}, free some space, or choose another folder."
        )


def check_capacity(plan: Plan) -> None:
    recipe = plan.recipe
    if not recipe.landscape.supplied:
        has_sea = recipe.landscape.land < 1
        depth = sea_floor.DEEPEST * global_grid.feature_scale(recipe) * recipe.cell_size if has_sea else 0.0
        fit_scale(recipe, -0.9 * depth, 0.95 * relief(recipe), has_sea)  # the exact range follows
    check_disk(plan, "area" if plan.is_partial else "size")
