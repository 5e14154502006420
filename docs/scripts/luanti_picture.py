"""Take pictures in a Luanti world with the real client: python -m docs.scripts.luanti_picture WORLD OUT.webp

It needs Debian's minetest, minetest-server, xvfb, xdotool and imagemagick, and plays in a copy of the world.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from tests.export.luanti_game import Game


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("world", type=Path)
    parser.add_argument("out", type=Path, help="several views are numbered")
    parser.add_argument("--view", action="append", metavar="X,Y,Z,YAW,PITCH", help="default: north from the spawn")
    parser.add_argument("--seconds", type=float, default=15, help="for the client to draw each view")
    parser.add_argument("--range", type=int, default=190, help="how far the client sees")
    options = parser.parse_args()
    views = [[float(part) for part in view.split(",")] for view in options.view or ()] or [[0, 0]]
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(options.world, Path(scratch) / "world", symlinks=True)
        with Game(copy, scratch) as game:
            game.join(screen=(1120, 630), viewing_range=options.range)
            for index, (*position, yaw, pitch) in enumerate(views):
                out = options.out.with_stem(f"{options.out.stem}-{index}") if len(views) > 1 else options.out
                game.picture(out, position, yaw, pitch, options.seconds)


if __name__ == "__main__":
    main()
