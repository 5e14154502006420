"""Sharing one task's work with the cores that other tasks leave idle.

A `Crew` runs a bake's tasks, and counts its busy cores. Inside a task, these functions hand pieces to the idle
ones. Anywhere else, or when none is idle, the caller does every piece itself. Results never depend on which.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing
from typing import Any, TypeVar

from worldbake_pipeline.base.cores import usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")

_thread = threading.local()  # `crew`, on a crew's own threads


class Crew:
    def __init__(self, cores: int) -> None:
        self.cores, self._lock = cores, threading.Lock()
        self.busy = 0  # tasks that run or wait for a core, and their helpers
        self._tasks, self._helpers = (
            ThreadPoolExecutor(cores, name, setattr, (_thread, "crew", self)) for name in ("worldbake", "helper")
        )

    def count(self, change: int) -> None:
        with self._lock:
            self.busy += change

    def _start(self, threads: ThreadPoolExecutor, work: Callable[..., Result], *arguments: Any) -> Future[Result]:
        self.count(1)
        future = threads.submit(work, *arguments)
        future.add_done_callback(lambda _: self.count(-1))
        return future

    def submit(self, task: Callable[..., Result], *arguments: Any) -> Future[Result]:
        return self._start(self._tasks, task, *arguments)

    def lend(self, work: Callable[[], Result]) -> Future[Result]:
        return self._start(self._helpers, work)

    def wait_for(self, helpers: list[Future[Any]]) -> None:
        """The caller's core counts as idle meanwhile. A helper that has not begun is dismissed."""
        begun = [helper for helper in helpers if not helper.cancel()]
        self.count(-1)
        wait(begun)
        self.count(1)
        for helper in begun:
            helper.result()

    def close(self) -> None:
        """Drop the tasks that have not begun, and wait for the others."""
        self._tasks.shutdown(cancel_futures=True)
        self._helpers.shutdown()


def idle_cores() -> int:
    crew: Crew | None = getattr(_thread, "crew", None)
    return max(crew.cores - crew.busy, 0) if crew else 0


def spread(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`[function(item) for item in items]`, helped by each core that is idle or becomes so. Put long items first."""
    left, results, helpers = deque(enumerate(items)), dict[int, Result](), list[Future[None]]()

    def do_next() -> None:
        try:
            number, item = left.popleft()
        except IndexError:  # another thread took the last
            return
        try:
            results[number] = function(item)
        except BaseException:
            left.clear()
            raise

    def assist() -> None:
        while left:
            do_next()

    try:
        while left:
            helpers += [_thread.crew.lend(assist) for _ in range(min(idle_cores(), len(left) - 1))]
            do_next()
    finally:
        if helpers:
            _thread.crew.wait_for(helpers)
    return [results[number] for number in range(len(results))]


def spread_anywhere(function: Callable[[Item], Result], items: Iterable[Item], cores: int) -> list[Result]:
    """`spread`, for what also runs outside a bake. There it has a crew of its own, of up to `cores`."""
    if hasattr(_thread, "crew"):
        return spread(function, items)
    with closing(Crew(min(cores, usable_cores()))) as crew:
        return [future.result() for future in [crew.submit(function, item) for item in items]]


def together(*calls: Callable[[], Any]) -> list[Any]:
    """The results of calls that do not depend on each other."""
    return spread(lambda call: call(), calls)


def ahead(call: Callable[[], Result]) -> Callable[[], Result]:
    """Start a call on an idle core, if there is one. The function that is returned gives its result, once."""
    if not idle_cores():
        return call
    helper = _thread.crew.lend(call)

    def result() -> Result:
        _thread.crew.wait_for([helper])
        return call() if helper.cancelled() else helper.result()

    return result
