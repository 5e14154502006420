"""Draw worlds with their sketches laid over them: `level` and random ones for docs/features.md, and the tutorial's."""

import io
import re
import tempfile
import tomllib
from pathlib import Path

import numpy as np
import shapely
from PIL import Image, ImageDraw

from tests.terrain.sketch.random_sketches import random_sketch
from worldbake import World, bake
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.pictures.preview import render_png
from worldbake_pipeline.recipe.features.drawn import DrawnFeature
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.sketch.geometry import shape_of

PICTURES = Path(__file__).resolve().parents[1] / "pictures"
SHEET, THUMBNAIL = (5, 4), 320


def overlaid(world: World, window: Window, longest: int = 1024) -> Image.Image:
    """Shaping features are red, and local ones yellow."""
    picture = Image.open(io.BytesIO(render_png(world, window=window, longest=longest))).convert("RGB")
    pen, scale = ImageDraw.Draw(picture), picture.width / window.width
    for feature in SizedRecipe.model_validate(world.recipe).drawn(DrawnFeature):
        points = (shapely.get_coordinates(shape_of(feature)) + 0.5 - np.array(window[:2])) * scale
        colour = "#ff2d55" if feature.shapes else "#ffe600"
        if len(points) == 1:
            pen.circle(tuple(points[0]), 5, outline=colour, width=2)
        else:
            pen.line(list(map(tuple, points)), colour)
    return picture


def draw_tutorial() -> None:
    blocks = re.findall(r"```toml\n(.*?)```", (PICTURES.parent / "tutorial.md").read_text(), re.DOTALL)
    with tempfile.TemporaryDirectory() as scratch, bake(tomllib.loads("".join(blocks)), scratch) as world:
        overlaid(world, Window(0, 0, *world.size)).save(PICTURES / "tutorial.webp", quality=80)


def draw_sheet() -> None:
    sheet = Image.new("RGB", (SHEET[0] * THUMBNAIL, SHEET[1] * THUMBNAIL))
    for seed in range(SHEET[0] * SHEET[1]):
        with tempfile.TemporaryDirectory() as scratch, bake(random_sketch(seed), scratch) as world:
            picture = Image.open(world.path / "preview.png").resize((THUMBNAIL,) * 2, Image.Resampling.LANCZOS)
        sheet.paste(picture, (seed % SHEET[0] * THUMBNAIL, seed // SHEET[0] * THUMBNAIL))
    sheet.save(PICTURES / "sketches.jpg", quality=80)


if __name__ == "__main__":
    draw_tutorial()
    draw_sheet()
    with tempfile.TemporaryDirectory() as scratch, bake("level", scratch) as world:
        overlaid(world, Window(0, 0, *world.size)).save(PICTURES / "level.jpg", quality=85)
