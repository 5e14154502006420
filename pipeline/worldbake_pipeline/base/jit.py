"""How kernels are compiled.

Kernels release the GIL and run on plain threads, since numba's own parallel layers do not
survive being called from several. `fastmath` stays off: with it a value depends on its place
in a vector, and so on the size of the region that computed it.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numpy.typing import NDArray

from worldbake_pipeline.base.kernel_cache import KernelCache

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

_compile_callbacks: list[Callable[[], None]] = []  # called when the first kernel compiles


def _compile(function: Function, inline: str, allocates: bool = True) -> Function:
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled = numba.njit(inline=inline, _nrt=allocates, **options)(function)
    compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def kernel(function: Function) -> Function:
    """Compile a function of arrays and scalars. It checks no bounds, so its caller must."""
    return _compile(function, "never")


def borrowing(function: Function) -> Function:
    """A kernel that neither makes nor returns an array, and so counts no references.

    Where a loop that branches takes views or passes arrays to helpers, numba otherwise counts them in every round.
    """
    return _compile(function, "never", allocates=False)


def inlined(function: Function) -> Function:
    """Inline a small helper into its callers, which avoids the reference counting of a call."""
    return _compile(function, "always")


def announce_compiling() -> None:
    while _compile_callbacks:
        _compile_callbacks.pop()()


@contextmanager
def when_compiling(notify: Callable[[], None]) -> Iterator[None]:
    """Call `notify` once if a kernel turns out not to be cached."""

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: Any) -> None:
            announce_compiling()

        def on_end(self, _: Any) -> None:
            pass

    _compile_callbacks.append(notify)
    try:
        with event.install_listener("numba:compile", Listener()):
            yield
    finally:
        _compile_callbacks.clear()
