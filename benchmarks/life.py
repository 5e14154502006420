"""What plants, caves and ores cost: a bake of `island` with them, beside one with `voxels.bare`, in turns."""

import tempfile
from functools import partial
from pathlib import Path

from benchmarks.baking import best, emptied
from benchmarks.processes import Run, bake, option_parser, warm_up


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--size", type=int, default=4096)
    parser.add_argument("--turns", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        warm_up(root := Path(scratch))

        def fresh(bare: str) -> Run:
            return bake(emptied(root / bare), f"size={options.size}", f"voxels.bare={bare}")

        for name, run in zip(
            ("true", "false"), runs := best(options.turns, partial(fresh, "true"), partial(fresh, "false")), strict=True
        ):
            size = sum(path.stat().st_size for path in (root / name / "regions").iterdir())
            print(f"bare = {name}: {run.seconds:.2f} s, {size / options.size**2:.1f} bytes a cell (at most 20)")
    print(f"Life adds {runs[1].seconds / runs[0].seconds - 1:.0%} (at most 60%).")


if __name__ == "__main__":
    main()
