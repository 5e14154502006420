"""Draw a blockout beside the world that grows from it: python -m docs.scripts.blockout_picture"""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from tests.terrain.landscape.blockout.samples import level
from worldbake import bake
from worldbake_pipeline.pictures.preview import render

PICTURE = Path(__file__).parents[1] / "pictures" / "blockout.jpg"


def main() -> None:
    heights = level()
    with tempfile.TemporaryDirectory() as scratch:
        Image.fromarray(heights).save(file := Path(scratch, "blockout.tif"))
        with bake(file, Path(scratch, "world"), overrides={"voxels.bare": True}) as world:
            grown = render(world)
    shades = (255 * np.sqrt(heights.clip(0) / heights.max())).astype(np.uint8)
    Image.fromarray(np.hstack([np.dstack([shades] * 3), grown])).save(PICTURE, quality=80)


if __name__ == "__main__":
    main()
