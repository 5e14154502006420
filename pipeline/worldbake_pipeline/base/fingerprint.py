"""A hash of what a function does: its own code, and all the code and constants that it can reach.

Comments, line numbers, docstrings and unreachable code do not affect it.
The walk follows the names in a function's code and its annotations. It stops at libraries, and so does not see
their versions, nor any file that the function reads. That suits the engine; users' code needs `user_fingerprint`.
"""

import functools
import hashlib
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, get_args

import numpy as np

ENGINE = __name__.partition(".")[0]
_PLAIN = (type(None), int, float, complex, str, bytes, np.generic, range, slice, type(...))
_METHODS = (FunctionType, property, functools.cached_property, classmethod, staticmethod)

# The engine's own functions and classes never change, so each is described once.
_engine_nodes: dict[Any, "Node"] = {}
_described = ContextVar[dict[str, dict[int, tuple["Node", Any]]]]("described")  # by package, then by id


def _names(code: CodeType) -> Iterator[str]:
    """The globals and attributes that a code object refers to, including in nested functions."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _is_state(name: str, value: Any) -> bool:
    """Whether a global is mutable state: a container with a private lower-case name, such as `_cache`."""
    return name.startswith("_") and name.islower() and isinstance(value, Mapping | list | set)


def _attributes(value: Any) -> Iterator[tuple[str, Any]]:
    """An object's attributes, except cached properties: using one must not change the object's hash."""
    for name, attribute in getattr(value, "__dict__", {}).items():
        if not isinstance(getattr(type(value), name, None), functools.cached_property):
            yield name, attribute


@functools.cache
def is_first_party(module: str | None, package: str) -> bool:
    """Whether a module belongs to the engine or to `package`, or is not installed (a user's script)."""
    top = (module or "").partition(".")[0]
    file = getattr(sys.modules.get(module or ""), "__file__", None)
    is_library = top in sys.stdlib_module_names or not file or "site-packages" in file or "dist-packages" in file
    return top in (package, ENGINE) or not is_library


class Node:
    """An object in the reference graph: a hash of its own contents, and the objects that it refers to."""

    def __init__(self, value: Any, package: str) -> None:
        self._package, self._contents, self.links = package, list[Any](), list[Any]()
        self._describe(value)
        self.digest = hashlib.sha256(repr(self._contents).encode(errors="backslashreplace")).digest()

    def _add(self, *values: Any) -> None:
        self._contents.append(len(values))
        for value in values:
            if isinstance(value, _PLAIN):
                self._contents.append(value)
            elif isinstance(value, tuple):
                self._add(*value)
            elif isinstance(value, set | frozenset):
                self._contents.append(sorted(repr(member) for member in value if isinstance(member, (*_PLAIN, tuple))))
            elif isinstance(value, CodeType):
                self._code(value, None)
            else:
                self._contents.append(())
                self.links.append(value)

    def _describe(self, value: Any) -> None:
        if isinstance(value, FunctionType) and is_first_party(value.__globals__.get("__name__"), self._package):
            self._function(value)
        elif isinstance(value, type) and is_first_party(value.__module__, self._package):
            self._class(value)
        elif isinstance(value, np.ndarray):
            self._add(value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).digest())
        elif isinstance(value, Mapping | list):
            self._add(*(value if isinstance(value, list) else value.items()))
        elif isinstance(value, ModuleType):
            self._add(value.__name__)
        elif isinstance(value, functools.partial):
            self._add(value.func, value.args, value.keywords)
        elif isinstance(value, MethodType):
            self._add(value.__func__, value.__self__)
        elif isinstance(value, property | functools.cached_property):
            self._add(value.fget if isinstance(value, property) else value.func)
        elif not isinstance(value, type) and hasattr(value, "__wrapped__"):  # a kernel, or a decorated function
            self._add(value.__wrapped__, getattr(value, "targetoptions", {}).get("inline"))
        elif is_first_party(type(value).__module__, self._package):
            self._add(type(value), *_attributes(value))
        else:
            self._add(getattr(value, "__qualname__", type(value).__name__))

    def _classes(self, annotations: Iterable[Any]) -> Iterator[type]:
        """The first-party classes in type annotations. A function may call their methods without naming them."""
        for annotation in annotations:
            if isinstance(annotation, type) and is_first_party(annotation.__module__, self._package):
                yield annotation
            yield from self._classes(get_args(annotation))

    def _class(self, kind: type) -> None:
        # Skip pydantic validators: they only build settings, which are hashed by value.
        validators = getattr(kind, "__pydantic_decorators__", None)
        skipped = {*validators.field_validators, *validators.model_validators} if validators else set()
        self._add(kind.__bases__, *self._classes(vars(kind).get("__annotations__", {}).values()))
        for name, member in vars(kind).items():
            if (isinstance(member, _METHODS) or name.isupper()) and name not in skipped:
                self._add(name, member)

    def _code(self, code: CodeType, docstring: str | None) -> None:
        self._contents.append((code.co_code, code.co_names))
        self._add(*(None if constant is docstring else constant for constant in code.co_consts))

    def _function(self, function: FunctionType) -> None:
        self._code(function.__code__, function.__doc__)
        self._add(function.__defaults__, function.__kwdefaults__, *self._classes(function.__annotations__.values()))
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # a variable that has no value yet
                self._add(cell.cell_contents)
        names, scopes = list(dict.fromkeys(_names(function.__code__))), [function.__globals__]
        for scope in scopes:  # grows by each first-party module referred to, as in `droplets.erode`
            for name in filter(scope.__contains__, names):
                if not isinstance(value := scope[name], ModuleType):
                    self._add(None if _is_state(name, value) else value)
                elif is_first_party(value.__name__, self._package) and not any(
                    vars(value) is known for known in scopes
                ):
                    scopes.append(vars(value))


def _node(value: Any, package: str) -> Node:
    is_definition = isinstance(value, type | FunctionType) and "<locals>" not in value.__qualname__
    if not (is_definition and str(value.__module__).startswith(f"{ENGINE}.")):
        return Node(value, package)
    if value not in _engine_nodes:
        _engine_nodes[value] = Node(value, ENGINE)
    return _engine_nodes[value]


def root_package(function: Any) -> str:
    inner = function.func if isinstance(function, functools.partial) else function
    return (getattr(inner, "__module__", None) or "").partition(".")[0]


def hash_graph(root: Any, describe: Callable[[Any], Node]) -> str:
    """A hash of an object, and of all that it links to."""
    digest, found, ranks = hashlib.sha256(), [root], {id(root): 0}
    for value in found:  # grows as the walk goes on
        node = describe(value)
        for link in node.links:
            if ranks.setdefault(id(link), len(found)) == len(found):
                found.append(link)
        digest.update(node.digest + repr([ranks[id(link)] for link in node.links]).encode())
    return digest.hexdigest()


@contextmanager
def unchanging() -> Iterator[None]:
    """Promise that nothing which is fingerprinted changes meanwhile, so that each object is described only once."""
    token = _described.set({})
    try:
        yield
    finally:
        _described.reset(token)


def fingerprint(function: Any) -> str:
    """The hash of a function, a kernel or any other callable. It differs between versions of Python."""
    package = root_package(function)
    known = _described.get({}).setdefault(package, {})

    def describe(value: Any) -> Node:
        if (kept := known.get(id(value))) is None:
            kept = known[id(value)] = _node(value, package), value  # holding it keeps its id its own
        return kept[0]

    return hash_graph(function, describe)
