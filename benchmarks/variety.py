"""What a walker finds within 1,500 cells of seeded places on the land of `frontier`.

A biome counts if it covers a hectare, and is neither water nor beach. High
ground stands 50 blocks above the lowest land in reach. Each seed's draft is measured at 1,000 places. With `--baked N`,
the land around N places of the first seed is also baked and measured, which takes about 30 CPU-seconds each.
"""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.processes import option_parser
from worldbake import bake, grow, open_world
from worldbake_pipeline.bake.draft import draft_maps
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.bake.planning import make_plan
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY, RIVER
from worldbake_pipeline.terrain.landscape.global_grid import grid_step

REACH, HECTARE, HIGH = 1500, 10_000, 50  # cells, cells and metres
PLACES, BAKED_STEP = 1000, 4
LAYERS = ("biome", "water_kind", "height")


class Sights(NamedTuple):
    biomes: int
    river: bool
    relief: float  # metres


def sights(recipe: SizedRecipe, maps: Mapping[str, Array], step: int, column: int, row: int) -> Sights:
    """What lies in reach of one sample of some maps, whose samples are `step` cells apart."""
    grid = Window.from_shape(maps["height"].shape)
    box = Window(column, row, 1, 1).grown(REACH // step).clipped(grid)
    rows, columns = np.ogrid[box.z : box.south, box.x : box.east]
    near = np.hypot(columns - column, rows - row) * step <= REACH
    biome, kind, height = (maps[name][box.within(grid)][near] for name in LAYERS)
    inland = [one.site in ("land", "marsh") for one in recipe.life.biomes.values()]
    areas = np.bincount(biome[kind == DRY], minlength=len(inland))[inland] * step**2
    return Sights(int((areas >= HECTARE).sum()), bool((kind == RIVER).any()), float(np.ptp(height[kind == DRY])))


def places(maps: Mapping[str, Array], count: int) -> list[tuple[int, int]]:
    """The columns and rows of seeded samples of dry land."""
    dry = np.random.default_rng(0).choice(np.argwhere(maps["water_kind"] == DRY), count, replace=False)
    return [(int(column), int(row)) for row, column in dry]


def shares(found: list[Sights]) -> list[float]:
    """The shares of places with three biomes, with a river, with high ground, and with all of those."""
    has = np.array([(one.biomes >= 3, one.river, one.relief >= HIGH) for one in found])
    return [*has.mean(axis=0).tolist(), float(has.all(axis=1).mean())]


def _baked(recipe: SizedRecipe, folder: Path, x: int, z: int) -> Sights:
    area = Window(x, z, 1, 1).grown(REACH).snapped(BAKED_STEP).clipped(Window(0, 0, *recipe.size))
    grow(folder, area)
    with open_world(folder) as world:
        maps = {name: world.read(name, *area, step=BAKED_STEP) for name in LAYERS}
    return sights(recipe, maps, BAKED_STEP, (x - area.x) // BAKED_STEP, (z - area.z) // BAKED_STEP)


def _row(name: str, found: list[Sights]) -> str:
    biomes, _, relief = np.median(found, axis=0)
    figures = " | ".join(f"{share:.1%}" for share in shares(found))
    return f"| {name} | {len(found)} | {figures} | {biomes:.0f} | {relief:.0f} m |"


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--baked", type=int, default=0)
    options = parser.parse_args()
    print("| | places | three biomes | a river | high ground | all | median biomes | median relief |")
    print("|---" * 8 + "|")
    for seed in range(1, options.seeds + 1):
        with tempfile.TemporaryDirectory() as scratch:
            recipe, folder = load_recipe("frontier", {"seed": seed}), Path(scratch)
            maps, step = draft_maps(make_plan(recipe, folder)), grid_step(recipe)
            chosen = places(maps, PLACES)
            print(_row(f"seed {seed}, draft", [sights(recipe, maps, step, *place) for place in chosen]), flush=True)
            if seed == 1 and options.baked:
                bake("frontier", folder).close()
                found = [_baked(recipe, folder, step * x, step * z) for x, z in chosen[: options.baked]]
                print(_row("seed 1, baked", found), flush=True)


if __name__ == "__main__":
    main()
