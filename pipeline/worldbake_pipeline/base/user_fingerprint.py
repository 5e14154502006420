"""The fingerprint of a user's function, which errs toward change: a miss would publish a stale result.

Beyond what `fingerprint` follows, it covers any object that can be pickled, the files that paths and strings name,
and the versions of the libraries that are reached. If anything else is reached, the result is different every time.
"""

import builtins
import copyreg
import dis
import enum
import functools
import hashlib
import importlib.util
import itertools
import os
import pickle
import re
import secrets
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

from worldbake_pipeline.base.fingerprint import ENGINE, Node, fingerprint, hash_graph, is_first_party, root_package

_OURS = ("worldbake", ENGINE)
_PLAIN = (type(None), bool, int, float, complex, range, type(...))
# Entries of a class or a module that do not affect what it does.
_BOOKKEEPING = {
    *("__builtins__", "__cached__", "__file__", "__loader__", "__path__", "__spec__", "__warningregistry__"),
    *("__annotations__", "__dict__", "__doc__", "__firstlineno__", "__slotnames__", "__weakref__", "_abc_impl"),
}
# Names through which code can reach what it does not name.
_DYNAMIC = {"eval", "exec", "globals", "__import__", "import_module", "__file__"}
UNHASHABLE = "?"  # begins a fingerprint that is different every time
MAX_OBJECTS = 200_000  # a few seconds' work; a proxy may make new objects for ever


class _UnhashableError(Exception):
    pass


def _top(module: Any) -> str:
    return str(module).partition(".")[0]


def _imports(code: CodeType) -> Iterator[tuple[str, Any, int]]:
    """The module, the names taken from it and the level of each import statement in a code object."""
    loaded: list[Any] = []
    for instruction in dis.get_instructions(code):
        if instruction.opname == "IMPORT_NAME":
            yield instruction.argval, loaded[-1], loaded[-2]
        elif instruction.opname != "EXTENDED_ARG":
            loaded.append(instruction.argval)


def _is_installed(module: str) -> bool:
    """Whether a top-level module is a library's, without importing it."""
    spec = importlib.util.find_spec(module)
    return module in sys.stdlib_module_names or bool(spec and re.search("(site|dist)-packages", spec.origin or ""))


def _library_versions(modules: Iterable[str]) -> list[tuple[str, str]]:
    """The versions of the distributions that provide some top-level modules, and of all that those require."""
    names, versions, owners = list[str](), dict[str, str](), functools.cache(metadata.packages_distributions)
    for module in sorted(set(modules) - sys.stdlib_module_names):
        # The search for a module's owners reads every installed distribution, and most have their module's name.
        names += [module] if any(metadata.distributions(name=module)) else owners()[module]
    for name in names:  # grows by each one's requirements
        if name not in versions and (found := next(iter(metadata.distributions(name=name)), None)):
            versions[name] = found.version
            names += (re.split(r"[^\w.-]", line)[0] for line in found.requires or () if "extra ==" not in line)
    return sorted(versions.items())


class _UserNode(Node):
    """Adds the top-level module of each library that it meets to `libraries`."""

    def __init__(self, value: Any, package: str, libraries: set[str]) -> None:
        self._libraries = libraries
        super().__init__(value, package)

    def _add(self, *values: Any) -> None:
        self._contents.append(len(values))
        for value in values:
            if (kind := type(value)) in _PLAIN:
                self._contents.append(value)
            elif kind is str:
                self._text(value)
            elif kind in (bytes, bytearray):
                self._contents.append(hashlib.sha256(value).digest())
            elif kind is tuple:
                self._add(*value)
            elif kind is CodeType:
                self._code(value, None)
            else:
                self._contents.append(())
                self.links.append(value)

    def _path(self, path: Path) -> None:
        if not path.is_file():  # a folder may be of any size
            raise _UnhashableError
        with path.open("rb") as file:
            self._contents.append(hashlib.file_digest(file, "sha256").digest())

    def _text(self, text: str) -> None:
        """A string may be a URL or a file's name, or the start of one, as `tiles/x_` is."""
        self._contents.append(text)
        if re.match(r"\w+://", text):
            raise _UnhashableError
        name = os.path.expanduser(text) if text.strip("./\\~") else ""  # noqa: PTH111 (unlike Path, it takes any text)
        if any(map(os.path.exists, (name, os.path.dirname(name)))):  # noqa: PTH120
            self._path(Path(name))

    def _name(self, module: str | None, name: str) -> None:
        self._contents.append((module, name))
        if module and _top(module) not in _OURS:
            self._libraries.add(_top(module))

    def _is_users(self, module: str | None) -> bool:
        return _top(module) not in _OURS and is_first_party(module, self._package)

    def _members(self, owner: Any) -> None:
        self._add(*(item for item in vars(owner).items() if item[0] not in _BOOKKEEPING))

    def _describe(self, value: Any) -> None:
        kind = type(value)
        if kind is FunctionType:
            self._function(value)
        elif isinstance(value, type):
            self._class(value)
        elif isinstance(value, ModuleType):
            self._module(value)
        elif kind is list:
            self._add("[]", *value)
        elif kind in (dict, MappingProxyType):
            self._add("{}", *value.items())
        elif kind in (set, frozenset):  # their order differs between processes
            self._add(kind, *sorted(_hash([member], self._package, self._libraries) for member in value))
        elif kind is np.ndarray and not value.dtype.hasobject:
            self._add(value.dtype, value.shape, value.tobytes())
        elif isinstance(value, PurePath):
            self._contents.append(str(value))
            self._path(Path(value).expanduser())
        elif isinstance(value, MethodType | property | functools.cached_property):
            super()._describe(value)
        elif _top(kind.__module__) in ("builtins", "functools", "numba") and hasattr(value, "__wrapped__"):
            self._add(value.__wrapped__, getattr(value, "targetoptions", None))
        else:
            self._instance(value)

    def _instance(self, value: Any) -> None:
        """Describe an object as pickle would. That raises for an open file, a lock, a generator and the like."""
        reducer = copyreg.dispatch_table.get(type(value))
        if isinstance(parts := reducer(value) if reducer else value.__reduce_ex__(4), str):
            pickle.dumps(value)  # raises unless the name does lead to this object
            self._name(getattr(value, "__module__", None), parts)
        else:
            self._add(type(value), *(list(part) if isinstance(part, Iterator) else part for part in parts))
        if isinstance(value, enum.Enum):  # pickle stores only which member it is
            self._members(value)

    def _module(self, module: ModuleType) -> None:
        """All of a user's module counts, since a function that is given it may read any of it."""
        if self._is_users(module.__name__):
            self._members(module)
        else:
            self._name(module.__name__, "")

    def _class(self, kind: type) -> None:
        if self._is_users(kind.__module__):
            self._add(type(kind), kind.__bases__, *self._classes(vars(kind).get("__annotations__", {}).values()))
            self._members(kind)
        elif _top(kind.__module__) in _OURS:
            self._add(fingerprint(kind))
        else:
            if kind.__module__ != "builtins":
                pickle.dumps(kind)  # raises for a class that a library made on request
            self._name(kind.__module__, kind.__qualname__)

    def _function(self, function: FunctionType) -> None:
        code, scope = function.__code__, function.__globals__
        module = scope.get("__name__")
        if is_users := self._is_users(module) or module not in sys.modules:  # the latter was made by `exec`
            self._scope = scope
            self._code(code, function.__doc__)
            self._add(*self._classes(function.__annotations__.values()))
        elif _top(module) in _OURS:
            self._add(fingerprint(function))
        else:
            self._name(module, code.co_qualname)
        if is_users or "<locals>" in code.co_qualname:  # such as a decorator's wrapper
            self._add(function.__defaults__, function.__kwdefaults__)
            self._members(function)
            for cell in function.__closure__ or ():
                with suppress(ValueError):  # a variable that has no value yet
                    self._add(cell.cell_contents)

    def _code(self, code: CodeType, docstring: str | None) -> None:
        super()._code(code, docstring)
        names = code.co_names
        self._contents.append((code.co_varnames, code.co_argcount, code.co_exceptiontable))
        if _DYNAMIC.intersection(names):
            raise _UnhashableError
        if {"environ", "getenv"}.intersection(names):
            self._contents.append(sorted(os.environ.items()))
        reached = [self._scope[name] for name in names if name in self._scope]
        for module, members, level in _imports(code):
            if not level and _top(module) != self._package and _is_installed(_top(module)):
                self._name(module, "")
            else:
                reached.append(builtins.__import__(module, self._scope, None, members, level))
        for value in reached:  # grows by what it takes from our own modules, as in `worldbake.FbmNoise`
            if isinstance(value, ModuleType) and _top(value.__name__) in _OURS:
                parts = (getattr(value, name, None) for name in names)
                reached += [part for part in parts if not any(part is known for known in reached)]
        self._add(*reached)


def _hash(root: Any, package: str, libraries: set[str]) -> str:
    count = itertools.count()

    def describe(value: Any) -> Node:
        if next(count) > MAX_OBJECTS:
            raise _UnhashableError
        return _UserNode(value, package, libraries)

    return hash_graph(root, describe)


def user_fingerprint(function: Any) -> str:
    libraries = set[str]()
    try:
        digest = _hash(function, root_package(function), libraries)
        return hashlib.sha256(repr((digest, _library_versions(libraries))).encode()).hexdigest()
    except Exception:  # a user's objects may raise anything
        return UNHASHABLE + secrets.token_hex(32)
