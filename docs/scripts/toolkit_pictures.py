"""Draw the pictures of toolkit.md and elevation.md. Give the path of N44W072.hgt to draw the amplified pair too."""

import re
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import worldbake as wb
from worldbake_pipeline.base.jit import Array

PICTURES = Path(__file__).parents[1] / "pictures" / "toolkit"
SIDE = 192
GROUND, WATER = (214, 204, 182), (56, 120, 170)
MATERIALS = np.array([(110, 152, 80), (150, 126, 88), (136, 132, 130), (246, 248, 252)])


def save(name: str, picture: Image.Image) -> None:
    picture.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=3).save(
        PICTURES / f"{name}.png", optimize=True
    )


def draw(name: str, heights: Array, relief: float = 60, wet: Any = False, colour: Any = GROUND) -> None:
    down, across = np.gradient(heights * relief)
    sun = (0.5 * across + 0.5 * down + 0.707) / np.sqrt(across**2 + down**2 + 1)
    light = (0.3 + 0.85 * sun.clip(0, 1)) * (0.7 + 0.35 * (heights - heights.min()) / np.ptp(heights))
    pixels = np.where(np.asarray(wet)[..., None], WATER, colour) * light[..., None]
    save(name, Image.fromarray(pixels.clip(0, 255).astype(np.uint8)))


def made(generator: Any, *erosions: Any) -> wb.HeightMap:
    ground = wb.HeightMap.zeros(SIDE, scale=1 / 90)
    generator.generate(ground)
    for erosion in erosions:
        erosion.erode(ground)
    return ground


def baked(name: str, recipe: dict[str, Any], overrides: dict[str, Any]) -> None:
    with tempfile.TemporaryDirectory() as folder, wb.bake(recipe, folder, overrides=overrides) as world:
        save(name, Image.open(world.path / "preview.png").resize((384, 384), Image.Resampling.LANCZOS))


def main() -> None:
    hills, terraces = wb.FbmNoise(1, frequency=2, noise="gradient"), wb.VoronoiTerracing(1, points=24)
    draw("fbm", made(wb.FbmNoise(1, frequency=3)).data)
    draw("ridged", made(wb.FbmNoise(1, frequency=2, noise="gradient", ridged=True)).data)
    draw("warped", made(wb.FbmNoise(1, frequency=3, noise="gradient", warp=0.6)).data)
    draw("diamond-square", made(wb.DiamondSquare(1)).data)
    draw("terraces", made(terraces).data)
    draw("thermal", made(terraces, wb.ThermalErosion(iterations=200, talus=0.015)).data)
    draw("before", made(hills).data, 90)
    eroded = made(hills, wb.HydraulicErosion(drops=10_000, least_slope=0.0005))
    draw("droplets", eroded.data, 90, eroded.lake_depths() > 0)
    coast = made(hills, wb.HydraulicErosion(drops=15_000, least_slope=0.0005, water_level=0.45, delta_radius=3))
    draw("fans", coast.data, 90, coast.data <= 0.45)
    splat = wb.SplatMapper(height_range=(0.3, 0.75)).generate(eroded)
    draw("splat", eroded.data, 90, colour=splat / 255 @ MATERIALS)
    filled = wb.fill_depressions(made(hills).data)
    draw("filled", filled, 90, filled > made(hills).data)
    draw("accumulation", eroded.data, 90, wb.flow_accumulation(eroded.data) > 80)

    erosion = [wb.HydraulicErosion(seed=7, drops=100_000), wb.ThermalErosion(iterations=4, talus=1.0)]
    world = wb.TiledHeightMap(wb.FbmNoise(7, noise="gradient", frequency=2), erosion, tile_size=128, relief=150)
    draw("tiles", np.block([[world.tile(x, z).data for x in range(-2, 2)] for z in (-1, 0)]), 1)

    recipe = tomllib.loads(
        re.findall(r"```toml\n(.*?)```", (PICTURES.parents[1] / "toolkit.md").read_text("utf-8"), re.S)[0]
    )
    baked("base", recipe, {"landscape.stream_power.strength": 0})
    baked("carved", recipe, {})
    if len(sys.argv) > 1:
        survey = wb.HeightMap.read(sys.argv[1])
        with tempfile.TemporaryDirectory() as folder:
            np.save(peak := Path(folder, "peak.npy"), survey.data[1190:1254, 804:868])
            recipe = {"size": 384, "landscape": {"file": peak, "spacing": survey.scale}}
            baked("resampled", recipe, {})
            baked("amplified", recipe, {"landscape.amplify": 6})


if __name__ == "__main__":
    main()
