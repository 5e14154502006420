"""A hash of what a function does: its own code, and all the code and constants that it can reach.

Comments, line numbers and the words of docstrings are left out, and so is all code that it cannot reach.
The walk follows the names in a function's code and its annotations. It stops at libraries, and so does not see
their versions, nor any file that the function reads.
"""

import functools
import hashlib
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, get_args

import numpy as np

_ENGINE = __name__.partition(".")[0]
_LIBRARIES = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
_PLAIN = (type(None), int, float, complex, str, bytes, np.generic, range, slice, type(...))
_METHODS = (FunctionType, property, functools.cached_property, classmethod, staticmethod)


def _names(code: CodeType) -> Iterator[str]:
    """The globals and attributes that some code names, with those of its inner functions."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _is_state(name: str, value: Any) -> bool:
    """A container called `_cache` or the like changes as the program runs. Constants have other names."""
    return name.startswith("_") and name.islower() and isinstance(value, Mapping | list | set)


class _Walk:
    """Hashes all that a value leads to. It enters `package`, the engine, and any code that is not installed."""

    def __init__(self, package: str) -> None:
        self.digest, self._packages = hashlib.sha256(), (package, _ENGINE)
        self._seen: dict[int, tuple[int, Any]] = {}  # by id: its rank, and itself, so that the id is not used again

    def _is_own(self, module: str | None) -> bool:
        file = getattr(sys.modules.get(module or ""), "__file__", None) or _LIBRARIES[0]
        return (module or "").partition(".")[0] in self._packages or not file.startswith(_LIBRARIES)

    def _classes(self, annotations: Iterable[Any]) -> Iterator[type]:
        """Our own classes in some annotations. A function may call their methods without naming them."""
        for annotation in annotations:
            if isinstance(annotation, type) and self._is_own(annotation.__module__):
                yield annotation
            yield from self._classes(get_args(annotation))

    def _note(self, value: Any) -> None:
        self.digest.update(repr(value).encode(errors="backslashreplace"))

    def add(self, *values: Any) -> None:
        self._note(len(values))
        for value in values:
            if isinstance(value, _PLAIN):
                self._note(value)
            elif isinstance(value, tuple | list):
                self.add(*value)
            elif isinstance(value, set | frozenset):
                self._note(sorted(map(repr, value)))
            elif id(value) in self._seen:
                self._note(self._seen[id(value)][0])
            else:
                self._seen[id(value)] = len(self._seen), value
                self._enter(value)

    def _enter(self, value: Any) -> None:
        if isinstance(value, np.ndarray):
            self.add(value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).digest())
        elif isinstance(value, Mapping):
            self.add(*value.items())
        elif isinstance(value, CodeType):
            self._code(value, None)
        elif isinstance(value, ModuleType):
            self._note(value.__name__)
        elif isinstance(value, functools.partial):
            self.add(value.func, value.args, value.keywords)
        elif isinstance(value, MethodType):
            self.add(value.__func__, value.__self__)
        elif isinstance(value, property):
            self.add(value.fget)
        elif isinstance(value, functools.cached_property):
            self.add(value.func)
        elif isinstance(value, FunctionType) and self._is_own(value.__globals__.get("__name__")):
            self._function(value)
        elif isinstance(value, type) and self._is_own(value.__module__):
            # A pydantic validator only makes settings, and those are hashed by their values.
            validators = getattr(value, "__pydantic_decorators__", None)
            left_out = {*validators.field_validators, *validators.model_validators} if validators else set()
            members = [(name, part) for name, part in vars(value).items() if name not in left_out]
            self.add(value.__bases__, *self._classes(vars(value).get("__annotations__", {}).values()))
            self.add(*((name, part) for name, part in members if isinstance(part, _METHODS) or name.isupper()))
        elif not isinstance(value, type) and hasattr(value, "__wrapped__"):  # a kernel, or a decorated function
            self.add(value.__wrapped__, getattr(value, "targetoptions", {}).get("inline"))
        elif self._is_own(type(value).__module__):
            self.add(type(value), getattr(value, "__dict__", None))
        else:
            self._note(getattr(value, "__qualname__", type(value).__name__))

    def _code(self, code: CodeType, docstring: str | None) -> None:
        self._note((code.co_code, code.co_names))
        self.add(*(None if constant is docstring else constant for constant in code.co_consts))

    def _function(self, function: FunctionType) -> None:
        self._code(function.__code__, function.__doc__)
        self.add(function.__defaults__, function.__kwdefaults__, *self._classes(function.__annotations__.values()))
        self.add(*(cell.cell_contents for cell in function.__closure__ or ()))
        names = list(dict.fromkeys(_names(function.__code__)))
        scopes = [function.__globals__]
        for scope in scopes:  # grows by each of our modules that is named, as in `droplets.erode`
            for name in filter(scope.__contains__, names):
                if not isinstance(value := scope[name], ModuleType):
                    self.add(None if _is_state(name, value) else value)
                elif self._is_own(value.__name__) and not any(vars(value) is known for known in scopes):
                    scopes.append(vars(value))


def fingerprint(function: Any) -> str:
    """The hash of a function, a kernel or any other callable. It differs between versions of Python."""
    inner = function.func if isinstance(function, functools.partial) else function
    walk = _Walk((getattr(inner, "__module__", None) or "").partition(".")[0])
    walk.add(function)
    return walk.digest.hexdigest()
