"""`worldbake check` against the bake of the same world: whole commands on two cores, in turns, and the best of each."""

import shutil
import tempfile
from pathlib import Path

from benchmarks.processes import bake, option_parser, warm_up, worldbake


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--size", type=int, default=4096)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        worldbake("check", warm_up(Path(scratch)))  # which has kernels of its own to compile
        world, bakes, checks = Path(scratch, "world"), [], []
        for _ in range(options.rounds):
            bakes.append(bake(world, f"size={options.size}"))
            checks.append(worldbake("check", world))
            shutil.rmtree(world)
    baked, checked = min(bakes), min(checks)
    print(f"baking {options.size}²: {baked.seconds:.1f} s, {baked.megabytes:.0f} MB")
    print(f"checking it: {checked.seconds:.1f} s, {checked.megabytes:.0f} MB")
    print(f"  {checked.seconds / baked.seconds:.2f} of the bake (target: at most 0.5)")


if __name__ == "__main__":
    main()
