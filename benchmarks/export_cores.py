"""What would limit an export on many cores: the share of its CPU time that is serial, or holds the GIL or h5py's lock.

It samples as `cores` does, in a warm process, with the export's parts made one at a time on the writer's thread. The
writer is what takes their results in order, which for Luanti is SQLite. It works while further parts are made, so
Amdahl's law understates the gain, and the larger of its share and the locks' is the upper bound. It needs Linux.
"""

import signal
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from benchmarks.cores import FREE, start_sampling
from benchmarks.processes import bake, option_parser

SERIAL, PARTS, WRITER = range(3)


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--format", default="luanti")
    parser.add_argument("--size", type=int, default=8192)
    parser.add_argument("--cores", type=int, default=8)
    options = parser.parse_args()

    import numpy as np

    from worldbake import export
    from worldbake_pipeline.base.memory import keep_freed_memory
    from worldbake_pipeline.export.common.context import Export

    state, counts = np.zeros(2, np.int64), np.zeros((3, 2, 3), np.int64)

    def each(_: Export, work: Callable[[Any], Any], parts: Sequence[Any], ahead: int = 1) -> Iterator[Any]:
        for part in parts:
            state[0] = PARTS
            result = work(part)
            state[0] = WRITER
            yield result
        state[0] = SERIAL

    Export.each = each
    keep_freed_memory()  # as the command line does
    with tempfile.TemporaryDirectory() as scratch:
        bake(world := Path(scratch, "world"), f"size={options.size}")
        export(world, options.format, Path(scratch, "warm-up"), window=(0, 0, 256, 256))
        handler, start = start_sampling(state, counts), time.process_time()
        export(world, options.format, Path(scratch, "export"))
        signal.setitimer(signal.ITIMER_PROF, 0)
        del handler
    shares = counts.sum(axis=1) / counts.sum()
    serial, writer, locks = shares[SERIAL, FREE], shares[WRITER, FREE], 1 - shares[:, FREE].sum()
    share = serial + writer + locks
    print(f"{options.format}, {options.size}²: {time.process_time() - start:.1f} CPU seconds")
    print(f"the GIL and h5py's lock {locks:.1%}; besides that the writer {writer:.1%}, and serial {serial:.1%}")
    amdahl, bound = 1 / (share + (1 - share) / options.cores), 1 / (serial + max(writer, locks, 1 / options.cores))
    print(f"estimate for {options.cores} cores: {amdahl:.1f}× one core by Amdahl's law, and at most {bound:.1f}×")


if __name__ == "__main__":
    main()
