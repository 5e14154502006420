"""What would limit a bake on many cores: the share of its CPU time that is serial, or holds the GIL or h5py's lock.

The command line bakes with `--cores` workers, however many cores there are. A timer of CPU time interrupts whichever
thread is running, and notes whether it holds either lock, and how many threads have work. Start-up counts as serial.
With fewer cores than workers, threads evict each other's caches, which slows Python most and so overstates the GIL.
It needs Linux.

Amdahl's law takes the rest as perfectly parallel. The second estimate divides each sample by the threads that had work,
and so also counts stages with few tasks. Neither knows of memory bandwidth, or of the time to hand the GIL over.
"""

import ctypes
import os
import signal
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

from benchmarks.processes import option_parser, python, warm_up

HERTZ, MAX_STAGES = 1000, 32
FREE, GIL, H5PY = range(3)


def lock_owner(lock: Any) -> int:
    """The address of the two words in h5py's lock that hold its thread and how often that has taken it."""
    words = (ctypes.c_long * (type(lock).__basicsize__ // 8)).from_address(id(lock))
    with lock:
        return id(lock) + 8 * list(words).index(threading.get_ident())


def start_sampling(state: Any, counts: Any) -> object:
    """`state` is the stage and the busy threads; `counts` is [stage, threads, lock]. Keep what this returns."""
    import numba
    import numpy as np
    from h5py._objects import phil
    from numba.core.extending import intrinsic

    libc, owner, shape = ctypes.CDLL(None), lock_owner(phil), counts.shape
    holds_gil = numba.types.ExternalFunction("PyGILState_Check", numba.int32())
    thread = numba.types.ExternalFunction("pthread_self", numba.int64())
    state_at, counts_at = state.ctypes.data, counts.ctypes.data

    @intrinsic
    def pointer(_: Any, address: Any) -> Any:
        kind = numba.types.CPointer(numba.int64)
        return kind(address), lambda context, builder, _, at: builder.inttoptr(at[0], context.get_value_type(kind))

    @numba.cfunc("void(int32)")
    def sample(_: int) -> None:
        now, lock = pointer(state_at), pointer(owner)
        held = GIL if holds_gil() else H5PY if lock[0] == thread() and np.int32(lock[1]) > 0 else FREE
        numba.carray(pointer(counts_at), shape)[now[0], min(max(now[1], 1), shape[1] - 1), held] += 1

    libc.signal(signal.SIGPROF, ctypes.c_void_p(sample.address))
    signal.setitimer(signal.ITIMER_PROF, 1 / HERTZ, 1 / HERTZ)
    return sample


def measure(cores: int, start_up: float, command: list[str]) -> None:
    """Run a command of the product in this process. `start_up` is the CPU seconds of its imports."""
    import gc
    import time

    import numpy as np

    from worldbake._cli import main as worldbake
    from worldbake_pipeline.bake import runner
    from worldbake_pipeline.base.sharing import Crew

    state, counts, stages = np.zeros(2, np.int64), np.zeros((MAX_STAGES, cores + 1, 3), np.int64), ["start-up"]
    run_task, count = runner.run_task, Crew.count

    def named_task(plan: Any, task: Any) -> bool:
        stages.extend({task.stage} - set(stages))
        state[0] = stages.index(task.stage)
        return run_task(plan, task)

    def counted(crew: Crew, change: int) -> None:
        count(crew, change)
        state[1] = crew.busy

    runner.run_task, Crew.count, sys.argv[1:] = named_task, counted, command
    handler = start_sampling(state, counts)
    gc.freeze()
    start = time.process_time()
    try:
        worldbake()
    except SystemExit as end:
        if end.code:
            raise
    signal.setitimer(signal.ITIMER_PROF, 0)
    del handler
    seconds = counts[: len(stages)] * (time.process_time() - start) / counts.sum()
    seconds[0, 1, GIL] += start_up
    print("\n\nstage               CPU s  serial     GIL    h5py  seconds on", cores)
    for name, part in (*zip(stages, seconds, strict=True), ("all", seconds.sum(axis=0))):
        serial, (_, gil, h5py) = part[1].sum(), part[2:].sum(axis=0)
        estimate = serial + gil + h5py + (part[2:, FREE] / np.arange(2, cores + 1)).sum()
        print(f"{name:18}{part.sum():7.2f}{serial:8.2f}{gil:8.2f}{h5py:8.2f}{estimate:8.2f}")
    share = (serial + gil + h5py) / (total := part.sum())
    print(f"\nserial {serial / total:.1%}, and besides that GIL {gil / total:.1%} and h5py's lock {h5py / total:.1%}")
    print(f"together {share:.1%} (under 10% at 8192²)")
    print(f"estimate for {cores} cores: {1 / (share + (1 - share) / cores):.1f}× one core by Amdahl's law, ", end="")
    print(f"and {total / estimate:.1f}× by the threads that had work")


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--preset", default="island")
    parser.add_argument("--size", type=int, default=8192)
    parser.add_argument("--cores", type=int, default=16)
    options = parser.parse_args()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command line does
    with tempfile.TemporaryDirectory() as scratch:
        warm_up(Path(scratch))
        start_up = python("-c", "import gc; gc.disable(); import worldbake._cli.app, worldbake._baking; gc.freeze()")
        command = f"bake {options.preset} --set=size={options.size} --workers={options.cores}".split()
        arguments = options.cores, start_up.cpu_seconds, [*command, "--out", f"{scratch}/world"]
        lines = python("-c", f"import worldbake._baking, benchmarks.cores; benchmarks.cores.measure{arguments}").lines
    print(*lines[next(number for number, line in enumerate(lines) if "CPU s" in line) :], sep="\n")


if __name__ == "__main__":
    main()
