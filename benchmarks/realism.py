"""Figures by which terrain is told from real ground, for each preset and for real elevation files.

    python -m benchmarks.realism [FILE ...] [--presets NAME ...] [--large]

All are of dry land, at one sample a cell, in up to nine windows of 1024² that are spread over it.

- turning: on the steeper half, the median angle between the downhill directions after blurs of 1 and 12 cells.
  Ground without side valleys has little.
- rivers: km for each km² of land, from the table of rivers.
- pits: cells in a thousand that are lower than all eight neighbours.
- valleys: the share of cells that are valley geomorphons, looking 24 cells and ignoring 1°.
- spectrum: the exponent of the heights' power, over wavelengths of 24 to 96 cells. Blurred ground has a high one.

`--large` instead compares `island` at 2048², at 2048² from a global grid of 64², and at 16384², over some seeds.
The largest is not baked whole: its windows come from the same steps as a region's.
"""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from benchmarks.processes import option_parser
from worldbake import bake, grow
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.bake.plan import Plan
from worldbake_pipeline.bake.planning import make_plan
from worldbake_pipeline.bake.runner import run_task
from worldbake_pipeline.bake.stages.landscape import load_landscape
from worldbake_pipeline.bake.stages.rivers import network_record
from worldbake_pipeline.bake.stages.sources import open_sources
from worldbake_pipeline.bake.steps.evaluator import StepEvaluator
from worldbake_pipeline.base.bundled import presets
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.writer import open_for_writing

SIDE, WINDOWS, LOOK = 1024, 9, 24
WAYS = [(down, across) for down in (-1, 0, 1) for across in (-1, 0, 1) if down or across]
Patch = tuple[Array, Array]  # heights in cells, and where it is dry


class Figures(NamedTuple):
    turning: float
    rivers: float
    pits: float
    valleys: float
    spectrum: float

    def row(self, name: str) -> str:
        turning, rivers, pits, valleys, spectrum = self
        return f"| {name} | {turning:.1f}° | {rivers:.1f} | {pits:.1f} | {valleys:.3f} | {spectrum:.1f} |"


def turning(patches: list[Patch]) -> float:
    turns, slopes = [], []
    for heights, dry in patches:
        near, far = (
            np.dot([1j, 1], np.reshape(np.gradient(ndimage.gaussian_filter(heights, blur)), (2, -1)))
            for blur in (1, 12)
        )
        turns.append(np.abs(np.angle(near * far.conj(), deg=True))[dry.ravel()])
        slopes.append(np.abs(far)[dry.ravel()])
    turn, slope = np.concatenate(turns), np.concatenate(slopes)
    return float(np.median(turn[slope >= np.median(slope)]))


def _pits(heights: Array) -> Array:
    ring = np.ones((3, 3), np.bool_)
    ring[1, 1] = False
    return heights < ndimage.minimum_filter(heights, footprint=ring, mode="nearest")


def _valleys(heights: Array) -> Array:
    """Of the eight ways, at least five rise and few fall, as Jasiewicz and Stepinski (2013) class a valley."""
    padded, (depth, width), ups, downs = np.pad(heights, LOOK, "edge"), heights.shape, 0, 0
    for down, across in WAYS:
        rises = [
            (padded[LOOK + far * down :, LOOK + far * across :][:depth:3, :width:3] - heights[::3, ::3])
            / (far * np.hypot(down, across))
            for far in range(1, LOOK + 1)
        ]
        balance = np.degrees(np.arctan(np.max(rises, axis=0)) + np.arctan(np.min(rises, axis=0)))
        ups, downs = ups + (balance > 1), downs + (balance < -1)
    return (np.greater_equal(ups, 6) & np.less(ups, 8)) | (np.equal(ups, 5) & np.less_equal(downs, 1))


def _spectrum(patches: list[Patch]) -> float:
    side, power = 256, np.zeros((256, 256))
    taper, whole = np.outer(np.hanning(side), np.hanning(side)), Window(0, 0, 0, 0)
    for heights, dry in patches:
        for part in (tile.within(whole) for tile in Window(0, 0, *heights.shape[::-1]).tiles(side)):
            if dry[part].shape == (side, side) and dry[part].mean() > 0.8:
                power += np.abs(np.fft.fft2((heights[part] - heights[part].mean()) * taper)) ** 2
    frequency = np.hypot(*np.meshgrid(*[np.fft.fftfreq(side)] * 2))
    band = (frequency >= 1 / 96) & (frequency <= 1 / 24)
    return -float(np.polyfit(np.log(frequency[band]), np.log(power[band]), 1)[0]) if power.any() else np.nan


def measure(patches: list[Patch], rivers: float) -> Figures:
    def share(find: Callable[[Array], Array], every: int) -> float:
        return float(np.concatenate([find(heights)[dry[::every, ::every]] for heights, dry in patches]).mean())

    return Figures(turning(patches), rivers, 1000 * share(_pits, 1), share(_valleys, 3), _spectrum(patches))


def prepared(source: str, folder: Path, overrides: dict[str, Any]) -> Plan:
    """A plan whose stages before the regions are done."""
    plan = make_plan(load_recipe(source, overrides), folder)
    with open_for_writing(folder):
        for name in list(plan.stages)[: list(plan.stages).index("regions")]:
            for task in plan.stages[name].tasks:
                run_task(plan, task)
    return plan


def maps_of(plan: Plan, window: Window, names: tuple[str, ...] = ("height", "water_kind")) -> dict[str, Array]:
    with open_sources(plan) as source:
        steps = StepEvaluator(plan.table, names, plan.recipe, window, plan.window, source)
        return {name: steps[name] for name in names}


def of_recipe(preset: str, overrides: dict[str, Any]) -> Figures:
    with tempfile.TemporaryDirectory() as scratch:
        plan = prepared(preset, Path(scratch), overrides)
        landscape, size = load_landscape(plan), plan.recipe.cell_size
        land, grid = ~landscape.sea, Window(0, 0, 0, 0)
        windows = [
            tile for tile in plan.window.tiles(SIDE) if land[tile.reduced(landscape.step).within(grid)].mean() > 0.2
        ]
        chosen = np.unique(np.linspace(0, len(windows) - 1, WINDOWS).round().astype(int))
        patches = [
            (maps["height"] / size, maps["water_kind"] == 0) for maps in (maps_of(plan, windows[n]) for n in chosen)
        ]
        return measure(
            patches, 1000 * network_record(plan).facts["river_length"] / (land.sum() * (landscape.step * size) ** 2)
        )


def grown_windows(overrides: dict[str, Any], count: int = WINDOWS) -> tuple[list[Patch], float]:
    """Windows of `frontier` around seeded places on its land, and its rivers' kilometres for each km² in them."""
    keys, patches, length = overrides | {"voxels.bare": True, "area": [0, 0, 1, 1]}, [], 0.0
    with tempfile.TemporaryDirectory() as scratch:
        bake("frontier", scratch, overrides=keys).close()
        landscape = load_landscape(make_plan(load_recipe("frontier", keys), Path(scratch)))
        places = np.random.default_rng(0).choice(np.argwhere(~landscape.sea), count) * landscape.step // SIDE * SIDE
        for z, x in places.tolist():
            with grow(scratch, (x, z, SIDE, SIDE)) as world:
                patches.append(
                    (world.read("height", x, z, SIDE, SIDE), world.read("water_kind", x, z, SIDE, SIDE) == 0)
                )
                rivers = world.rivers
                upper, lower = (rivers["x"] - x + 1j * (rivers["z"] - z))[rivers["edges"].T]
                length += np.abs(lower - upper)[(upper.real // SIDE == 0) & (upper.imag // SIDE == 0)].sum()
    return patches, 1000 * length / sum(dry.sum() for _, dry in patches)


def of_file(path: str) -> Figures:
    """As surveyed: with no detail added, and its rivers as a bake finds them."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        bake(path, scratch, overrides={"detail.limit": 0, "voxels.bare": True}) as world,
    ):
        patch = world.read("height") / world.cell_size, world.read("water_kind") == 0
        return measure(
            [patch], 1000 * world.summary["river_length"] / (world.summary["land_cells"] * world.cell_size**2)
        )


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument("files", nargs="*")
    parser.add_argument("--presets", nargs="+", help="only these, each with its own seed and the next ones")
    parser.add_argument("--large", action="store_true")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    print("| | turning | rivers | pits | valleys | spectrum |\n|---|---|---|---|---|---|")
    if options.large:
        for name, keys in (
            ("2048²", {}),
            ("2048² from 64²", {"landscape.resolution": 64}),
            ("16384²", {"size": 16384}),
        ):
            for seed in range(1, options.seeds + 1):
                print(of_recipe("island", keys | {"seed": seed}).row(f"{name}, seed {seed}"), flush=True)
        return
    for preset in options.presets or presets():
        for seed in range(options.seeds if options.presets else 1):
            keys = {"seed": load_recipe(preset, {}).seed + seed}
            figures = measure(*grown_windows(keys)) if preset == "frontier" else of_recipe(preset, keys)
            print(figures.row(f"{preset}, seed {keys['seed']}"), flush=True)
    for path in options.files:
        print(of_file(path).row(Path(path).name), flush=True)


if __name__ == "__main__":
    main()
