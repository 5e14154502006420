"""What a small bake, a draft, a second worker and a rebake cost.

Each is a run of the command. Those that are compared take turns, and the best of each counts.
"""

import shutil
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.processes import Run, bake, option_parser, python, warm_up, worldbake
from worldbake_pipeline.base.bundled import default_palette

BLOCKS = default_palette()[1:]
REBAKES = {
    "nothing": "seed=1",
    "the snow line": "splat.snow.height=[0.5,1]",
    "the grass rule, all over the land": "splat.grass.slope=[0,0.2]",
    "a block added to the palette": f"voxels.palette={['air', *BLOCKS, 'glass']}",
    "the whole palette's order": f"voxels.palette={['air', *reversed(BLOCKS)]}",
}
# The bare scipy package loads none of its parts, and a bake uses this one.
IMPORTS = ("numba, scipy.ndimage, h5py", "numba, scipy, h5py")


def best(turns: int, *works: Callable[[], Run]) -> list[Run]:
    return list(map(min, zip(*([work() for work in works] for _ in range(turns)), strict=True)))


def emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    return folder


def fresh(folder: Path, size: int, workers: int = 2) -> Run:
    return bake(emptied(folder), f"size={size}", workers=workers)


def small(folder: Path, turns: int) -> None:
    importing = (partial(python, "-c", f"import {names}") for names in IMPORTS)
    ours, *imports = best(2 * turns, partial(fresh, folder, 512), *importing)
    print(f"512²: {ours.seconds:.2f} s")
    for names, run in zip(IMPORTS, imports, strict=True):
        print(f"  {ours.seconds / run.seconds:.2f}× the {run.seconds:.2f} s of importing {names} (at most 3)")
    full, draft = best(
        turns, partial(fresh, folder, 2048), lambda: worldbake("bake", "--draft", "--out", emptied(folder))
    )
    print(f"2048²: {full.seconds:.2f} s; its draft {draft.seconds:.2f} s")
    print(f"  which is {draft.seconds / full.seconds:.2f} of it (under a third)")


def workers(root: Path, size: int, turns: int) -> None:
    """Two bakes that share nothing show what the machine's second core is worth."""

    def side_by_side() -> Run:
        with ThreadPoolExecutor() as pool:
            return max(pool.map(lambda name: fresh(root / name, size, 1), "ab"))

    runs = best(turns, partial(fresh, root / "a", size, 1), partial(fresh, root / "a", size, 2), side_by_side)
    one, two, apart = (run.stages["regions"] for run in runs)
    print(f"{size}² regions: {one:.2f} s on one worker, {one / two:.2f}× as fast on two (at least 1.9)")
    print(f"  two separate bakes at once do {2 * one / apart:.2f}× the work of one")


def rebakes(root: Path, size: int, turns: int) -> None:
    def rebake(change: str) -> Run:
        # Links, since real copies would still be on their way to the disk.
        shutil.copytree(root / "a", emptied(root / "b"), copy_function=lambda old, new: Path(new).hardlink_to(old))
        return bake(root / "b", f"size={size}", change)

    full, *runs = best(turns, partial(fresh, root / "a", size), *(partial(rebake, text) for text in REBAKES.values()))
    print(f"Rebaking {size}², as a share of its bake of {full.seconds:.2f} s (under 0.5), after a change of")
    for name, run in zip(REBAKES, runs, strict=True):
        print(f"  {name:<34} {run.seconds:5.2f} s  {run.seconds / full.seconds:.2f}")


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--size", type=int, default=4096)
    parser.add_argument("--turns", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        warm_up(root := Path(scratch))
        small(root / "small", options.turns)
        workers(root, options.size, options.turns)
        rebakes(root, options.size, options.turns)


if __name__ == "__main__":
    main()
