"""Compiled kernels on disk, a file for each signature.

numba's own cache misses an edit to a kernel that is called from another file, can mix up two signatures
that are saved at once, and loads the whole compiler to read one kernel, which adds about 0.5 s to a bake.
Replacing it leans on numba's internals, so pyproject.toml allows only the versions that have been tested.
"""

import atexit
import functools
import hashlib
import io
import os
import pickle
import secrets
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import numpy as np
import platformdirs
from numba.core import environment, serialize
from numba.core.caching import NullCache
from numba.core.codegen import ll as llvm
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

from worldbake_pipeline.base.eviction import evict
from worldbake_pipeline.base.fingerprint import fingerprint

_OWN_SOURCE = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()
# Generous, since every installation on the machine shares the folder.
MAX_DAYS, MAX_BYTES = 90, 1e9


@functools.cache
def cache_root() -> Path:
    """The first writable one of the usual cache folders, or else a private one that lasts as long as this process."""
    for folder in (os.environ.get("WORLDBAKE_CACHE"), platformdirs.user_cache_dir("worldbake")):
        if folder:
            try:
                Path(folder).mkdir(parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=folder).close()
            except OSError:
                continue
            return Path(folder)
    atexit.register(shutil.rmtree, private := tempfile.mkdtemp(prefix="worldbake-"), ignore_errors=True)
    return Path(private)


@functools.cache
def _evict_once(folder: Path) -> None:
    evict(folder, MAX_DAYS, MAX_BYTES)


class _Loader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        """numba would import each of its own modules that a kernel drew on, for globals that no kernel reads."""
        found = super().find_class(module, name)
        return (lambda _, *rest: found(__name__, *rest)) if found is environment._rebuild_env else found


def _rebuild_result(context: Any, symbols: set[str], library: tuple[str, str, tuple[bytes, bytes]], *rest: Any) -> Any:
    """The bitcode is parsed only if a new kernel calls this one. Listing its symbols anew would double a load."""
    name, kind, (machine_code, bitcode) = library
    context.codegen()._engine._defined_symbols.update(symbols)
    result = CompileResult._rebuild(context, (name, kind, (machine_code, llvm.parse_assembly("").as_bitcode())), *rest)
    result.library._get_module_for_linking = functools.cache(lambda: llvm.parse_bitcode(bitcode))
    return result


class KernelCache(NullCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        self._name, self._function = f"{function.__module__}.{function.__name__}", function

    @functools.cached_property
    def _code(self) -> str:
        """Taken once, as numba too reads a kernel's constants only when it compiles."""
        return fingerprint(self._function)

    def path(self, signature: Any, context: Any) -> Path:
        tools = _OWN_SOURCE, sys.version, np.__version__, numba.__version__, numba.config.BOUNDSCHECK
        processor = context.codegen().magic_tuple()
        key = hashlib.sha256(repr((self._code, str(signature), tools, processor)).encode()).hexdigest()
        return cache_root() / "kernels" / f"{self._name}-{key[:24]}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        """None if the kernel is absent or damaged, so that it is compiled again."""
        try:
            content = (path := self.path(signature, context)).read_bytes()
        except OSError:
            return None
        if hashlib.sha256(content[32:]).digest() != content[:32]:
            return None
        with suppress(OSError):  # mark it as used, since many disks keep no access times
            os.utime(path)
        rtsys.initialize(context)
        return _rebuild_result(context, *_Loader(io.BytesIO(content[32:])).load())

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses of this process
            return
        module = result.library._get_module_for_linking()
        symbols = {part.name for part in (*module.functions, *module.global_variables) if not part.is_declaration}
        path, content = self.path(signature, result.target_context), serialize.dumps((symbols, *result._reduce()))
        temporary = path.with_name(f".{secrets.token_hex(8)}")
        with suppress(OSError):  # a full disk only costs the next run its time
            path.parent.mkdir(exist_ok=True)
            _evict_once(path.parent)
            try:
                temporary.write_bytes(hashlib.sha256(content).digest() + content)
                temporary.replace(path)
            finally:
                temporary.unlink(missing_ok=True)
