"""Draw worlds with their sketches laid over them: `harbour` for docs/features.md, and the tutorial's island."""

import io
import re
import sys
import tempfile
import tomllib
from pathlib import Path

import numpy as np
import shapely
from PIL import Image, ImageDraw

from worldbake import World, bake
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.pictures.preview import render_png
from worldbake_pipeline.recipe.features import DrawnFeature, ShapingFeature
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.sketch.geometry import shape_of

PICTURES = Path(__file__).resolve().parents[1] / "pictures"
VIEWS = {"harbour": Window(0, 0, 2048, 2048), "harbour-town": Window(720, 990, 700, 600)}


def overlaid(world: World, window: Window, longest: int = 1024) -> Image.Image:
    """Shaping features are red, and local ones yellow."""
    picture = Image.open(io.BytesIO(render_png(world, window=window, longest=longest))).convert("RGB")
    pen, scale = ImageDraw.Draw(picture), picture.width / window.width
    for feature in SizedRecipe.model_validate(world.recipe).drawn(DrawnFeature):
        points = (shapely.get_coordinates(shape_of(feature)) + 0.5 - np.array(window[:2])) * scale
        colour = "#ff2d55" if isinstance(feature, ShapingFeature) else "#ffe600"
        if len(points) == 1:
            pen.circle(tuple(points[0]), 5, outline=colour, width=2)
        else:
            pen.line(list(map(tuple, points)), colour)
    return picture


def draw_tutorial() -> None:
    blocks = re.findall(r"```toml\n(.*?)```", (PICTURES.parent / "tutorial.md").read_text(), re.DOTALL)
    with tempfile.TemporaryDirectory() as scratch, bake(tomllib.loads("".join(blocks)), scratch) as world:
        overlaid(world, Window(0, 0, *world.size)).save(PICTURES / "tutorial.webp", quality=80)


if __name__ == "__main__":
    draw_tutorial()
    with tempfile.TemporaryDirectory() as scratch, bake("harbour", sys.argv[1] if sys.argv[1:] else scratch) as world:
        for name, window in VIEWS.items():
            overlaid(world, window).save(PICTURES / f"{name}.jpg", quality=88)
