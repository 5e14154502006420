"""Draw a world's six maps of erosion as an export has them: python -m docs.scripts.erosion_picture [WORLD]"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from worldbake import World, bake, export, open_world
from worldbake_pipeline.store.reading.life import block_table
from worldbake_pipeline.terrain.geology.rock_model import RockModel
from worldbake_pipeline.toolkit.erosion_maps.reading import EROSION_LAYERS

PICTURE = Path(__file__).parents[1] / "pictures" / "erosion-maps.jpg"
SIDE = 513  # a Unity tile


def sheet(world: World, scratch: Path) -> Image.Image:
    """The middle of the world. Rock is in its blocks' colours, and the others are as exported."""
    window = (*((cells - SIDE) // 2 for cells in world.size), SIDE, SIDE)
    folder, picture = (
        export(world, "unity", scratch, window=window, layers=["erosion"]),
        Image.new("RGB", (3 * SIDE, 2 * SIDE)),
    )
    colours = block_table(world.manifest).colours[[world.palette.index(name) for name in RockModel(0, 1, 1, 0).blocks]]
    for number, name in enumerate(EROSION_LAYERS):
        values = np.asarray(Image.open(folder / f"layer_{name}" / f"layer_{name}_0_0.png"))
        panel = Image.fromarray((colours[values, :3] if name == "rock" else values >> 8).astype(np.uint8)).convert(
            "RGB"
        )
        ImageDraw.Draw(panel).text((10, 6), name, "white", font_size=24, stroke_width=3, stroke_fill="black")
        picture.paste(panel, (number % 3 * SIDE, number // 3 * SIDE))
    return picture


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("world", type=Path, nargs="?")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        world = open_world(options.world) if options.world else bake("island", Path(scratch), overrides={"size": 2048})
        with world:
            picture = sheet(world, Path(scratch) / "unity")
    picture.resize((1200, 800), Image.Resampling.LANCZOS).save(PICTURE, quality=70)


if __name__ == "__main__":
    main()
