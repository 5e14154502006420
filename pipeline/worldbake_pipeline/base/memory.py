"""Keeping freed memory for the next region."""

import ctypes
import platform

# glibc's numbers for mallopt.
TRIM_THRESHOLD, MMAP_MAX, ARENA_MAX = -1, -4, -8


def keep_freed_memory() -> None:
    """By default glibc returns each large array to the system, and every page of the next one then faults.

    This changes the whole process, so the command line asks for it and the library never does.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        for setting, value in ((TRIM_THRESHOLD, 1 << 30), (MMAP_MAX, 0), (ARENA_MAX, 1)):
            mallopt(setting, value)
