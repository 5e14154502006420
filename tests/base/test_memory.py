"""Prefaulting memory. It affects the whole process, so each test runs in its own."""

import platform
import subprocess
import sys

import pytest

SCRIPT = """
import psutil, sys
from worldbake_pipeline.base import memory
if sys.argv[1] != "library":
    memory.keep_freed_memory()
memory.prefault_memory(200 << 20, lambda: sys.argv[1] == "stopped")
print(psutil.Process().memory_info().rss)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is told to keep freed memory")
def test_prefaulting_needs_keep_freed_memory():
    def megabytes(how):
        return int(subprocess.check_output([sys.executable, "-c", SCRIPT, how], text=True)) / 1e6

    assert max(megabytes("library"), megabytes("stopped")) < 100 < 200 < megabytes("command")
