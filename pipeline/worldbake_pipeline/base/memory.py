"""Reuse of memory between tasks: glibc's allocator settings, and a cache of one result."""

import ctypes
import mmap
import platform
import threading
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import numpy as np
from cachetools import LRUCache, cached

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
# glibc's numbers for mallopt.
TRIM_THRESHOLD, MMAP_MAX, ARENA_MAX = -1, -4, -8
PIECE = 32 << 20  # bytes that are touched at once

_retaining_memory = threading.Event()


def keep_freed_memory() -> None:
    """Stop glibc from returning large arrays to the system, after which every page of the next one faults.

    This affects the whole process, so only the command line calls it.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        for setting, value in ((TRIM_THRESHOLD, 1 << 30), (MMAP_MAX, 0), (ARENA_MAX, 1)):
            mallopt(setting, value)
        _retaining_memory.set()


def prefault_memory(size: int, is_enough: Callable[[], bool]) -> None:
    """After `keep_freed_memory`, fault in `size` bytes ahead of use. Page faults are slow in a virtual machine."""
    pieces = list[object]()
    while _retaining_memory.is_set() and len(pieces) * PIECE < size and not is_enough():
        pieces.append(piece := np.empty(PIECE, np.uint8))
        piece[:: mmap.PAGESIZE] = 0


def release_freed_memory() -> None:
    """Return free heap pages to the system. Fragmentation adds up over a long bake."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def cache_last(read: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Cache the last result. Concurrent callers share one computation, whereas `lru_cache` would repeat it."""
    return cached(LRUCache(1), condition=threading.Condition())(read)
