"""Compiling a first bake's kernels on every core.

numba compiles one kernel at a time in a process, and learns its types only when it is called. So `first_kernels.txt`
lists the kernels of a default bake with their types, and child processes put those in the cache. The list only saves
time: whatever it lacks, or a child fails at, is compiled when it is first called.
"""

import functools
import gc
import importlib
import os
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba import types
from numba.core.codegen import CPUCodeLibrary
from numba.core.lowering import BaseLower

from worldbake_pipeline.base.cores import machine_memory, usable_cores
from worldbake_pipeline.base.jit import announce_compiling
from worldbake_pipeline.base.kernel_cache import cache_root
from worldbake_pipeline.recipe.exports import Exports

KERNEL_LIST = Path(__file__).with_name("first_kernels.txt")
# A child takes seconds to start and to compile numba's own helpers, so it needs this many kernels to pay off.
KERNELS_PER_CHILD = 8
MEMORY_PER_CHILD = 1e9  # bytes; twice what one uses


def _import_member(name: str) -> Any:
    module, _, member = name.rpartition(".")
    return getattr(importlib.import_module(f"worldbake_pipeline.{module}"), member)


def _named_tuple_type(name: str, *members: Any) -> Any:
    return types.BaseTuple.from_types(members, _import_member(name))


def parse_kernel_line(line: str) -> tuple[Any, tuple[Any, ...]]:
    """A kernel and its arguments' types, from a line of the list. The types are written in numba's own notation."""
    name, _, arguments = line.partition(" ")
    return _import_member(name), eval(f"({arguments},)", vars(types) | {"Named": _named_tuple_type})


def export_kernel_list(name: str) -> Path:
    """Where a format lists its kernels likewise, if it does."""
    return KERNEL_LIST.parent.with_name("export") / name / KERNEL_LIST.name


def export_kernels(exports: Exports) -> tuple[str, ...]:
    lists = map(export_kernel_list, (export.format for export in exports if not export.live))
    return tuple({line: None for path in lists if path.exists() for line in path.read_text("ascii").splitlines()})


def _is_cached(line: str) -> bool:
    kernel, signature = parse_kernel_line(line)
    return bool(kernel._cache.path(signature, kernel.targetctx).exists())


def _feed_child(lines: Iterator[str]) -> None:
    """Start a child process, and send it lines one at a time, each when it has compiled the last."""
    command, pipe, nowhere = [sys.executable, "-P", "-m", __name__], subprocess.PIPE, subprocess.DEVNULL
    # numba raises errors during type inference, and highlighting them takes a thirtieth of its time.
    settings = {"WORLDBAKE_CACHE": str(cache_root()), "NUMBA_DISABLE_ERROR_MESSAGE_HIGHLIGHTING": "1"}
    with (
        suppress(OSError),
        subprocess.Popen(
            command, bufsize=1, stdin=pipe, stdout=pipe, stderr=nowhere, env=os.environ | settings, text=True
        ) as child,
    ):
        assert child.stdin and child.stdout
        for line in lines:
            print(line, file=child.stdin)
            if not child.stdout.readline():
                return


@functools.cache
def precompile(more: tuple[str, ...] = ()) -> None:
    missing = [line for line in (*KERNEL_LIST.read_text("ascii").splitlines(), *more) if not _is_cached(line)]
    children = min(usable_cores(), len(missing) // KERNELS_PER_CHILD, int(machine_memory() / MEMORY_PER_CHILD))
    if children < 2:
        return
    announce_compiling()
    with ThreadPoolExecutor(children) as pool:
        try:
            list(pool.map(_feed_child, [iter(missing)] * children))
        finally:
            missing.clear()  # after an interruption, each child stops at the end of its kernel


def _optimize_defined_functions(library: Any, module: Any) -> None:
    """numba's own method also sets up its passes for each function that is only declared, which is most of them."""
    module.data_layout = library._codegen._data_layout
    for function in module.functions:
        if not function.is_declaration:
            passes, builder = library._codegen._function_pass_manager()
            passes.run(function, builder)


def _compile_lines() -> None:
    CPUCodeLibrary._optimize_functions = _optimize_defined_functions
    gc.set_threshold(200_000, 100, 100)  # by default, garbage collection takes a tenth of the time
    BaseLower.create_cfunc_wrapper = lambda _: None  # skip the C wrapper that numba builds for each of its helpers
    for line in sys.stdin:
        kernel, signature = parse_kernel_line(line.strip())
        kernel.compile(signature)
        print(flush=True)
    os._exit(0)  # freeing the compiler's objects would take a second


if __name__ == "__main__":
    _compile_lines()
