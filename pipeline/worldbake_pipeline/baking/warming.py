"""Getting ready for the regions on a second core, while the stages before them leave it idle."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from worldbake_pipeline.baking.precompiling import cached_kernels
from worldbake_pipeline.base.memory import touch_memory
from worldbake_pipeline.stages.plan import Plan

BYTES_A_CELL = 100  # of a region: a little under what its worker adds to the earlier stages' memory


@contextmanager
def warming(plan: Plan, workers: int) -> Iterator[Callable[[], None]]:
    """Takes the regions' memory from the system, and loads their kernels. It gives a function that stops that early."""
    enough, first = threading.Event(), (task.window for task in plan.stages["regions"].tasks[:workers])
    size = BYTES_A_CELL * sum(window.width * window.depth for window in first if window)

    def warm() -> None:
        touch_memory(size, enough.is_set)
        for kernel, signature in cached_kernels():
            if enough.is_set():
                return
            kernel.compile(signature)

    def stop() -> None:
        enough.set()
        if thread.ident:
            thread.join()

    thread = threading.Thread(target=warm, name="worldbake-warming")
    if workers > 1:
        thread.start()
    try:
        yield stop
    finally:
        stop()
