"""Validation messages: pydantic's errors as lines naming the field and cause, with suggestions for wrong names."""

import difflib
import functools
import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, get_args

from pydantic import BaseModel

from worldbake_pipeline.base.errors import InputError

MAX_LINES = 20
# A suggestion compares a name with every known one, so only the first few errors get one, and long names are cut.
MAX_HINTS, MAX_HINTED_LENGTH = 5, 200


class ValidationFailure(Protocol):
    """pydantic's `ValidationError`, or FastAPI's `RequestValidationError`."""

    def errors(self) -> Sequence[Mapping[str, Any]]: ...


class FieldError(NamedTuple):
    path: tuple[str | int, ...]  # keys and list indexes, from the top of the document; empty for the whole of it
    cause: str
    kind: str = ""  # pydantic's error type

    def line(self, origin: str = "", brackets: bool = False) -> str:
        """`origin: field: cause`, omitting empty parts.

        An index is written `base.0`. With `brackets` it is `base[0]`, and left out if it picks a number from a pair.
        """
        field = "".join(
            f"[{part}]" if brackets and isinstance(part, int) else f".{part!s:.{MAX_HINTED_LENGTH}}"
            for part in self.path
        )
        if self.kind not in ("value_error", "model_type", "missing"):
            field = re.sub(r"\[\d+\]$", "", field)
        return ": ".join(filter(None, (origin, field.removeprefix("."), self.cause)))


def suggest_name(name: str, known: Iterable[str], plural: str = "choices") -> str:
    """A hint for an unknown name: the closest known one, or else a list of them all."""
    known = list(known)
    close = difflib.get_close_matches(name[:MAX_HINTED_LENGTH], known, 1)
    return f"Did you mean {close[0]}?" if close else f"The {plural} are: {', '.join(known)}."


def describe_json_error(error: json.JSONDecodeError) -> str:
    """The position and cause of a JSON error, with advice for comments, trailing commas and wrong quotes."""
    cause, before, rest = error.msg, error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if rest.startswith(("//", "/*", "#")):
        cause = "JSON has no comments; remove this one"
    elif (before.endswith(",") and rest.startswith(("}", "]"))) or re.match(r",\s*[}\]]", rest):
        cause = "JSON allows no trailing comma; remove the one after the last item"
        if not rest.startswith(","):  # before Python 3.13, the error is at the bracket
            error = json.JSONDecodeError(cause, error.doc, len(before) - 1)
    elif rest.startswith(("'", "\u2018", "\u201c", "\u201e")):
        cause = 'JSON needs straight double quotes (") around keys and text'
    return f"not valid JSON: {cause} (at line {error.lineno}, column {error.colno})"


def _all_keys(kind: Any, prefix: str = "") -> Iterator[str]:
    """A model's dotted keys, including those of optional tables and of tables in lists."""
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        for name, field in kind.model_fields.items():
            yield prefix + (field.alias or name)
            yield from _all_keys(field.annotation, f"{prefix}{field.alias or name}.")
    for part in get_args(kind):
        yield from _all_keys(part, prefix)


@functools.lru_cache(maxsize=64)
def _known_keys(model: type[BaseModel] | None) -> tuple[str, ...]:
    """A model's dotted keys, the least nested first."""
    return tuple(sorted(_all_keys(model), key=lambda name: name.count(".")))


def _hint(key: str, model: type[BaseModel] | None, noun: str) -> str:
    """Suggest the closest key, or the same key in another section. For a flat model, list all if none is close."""
    key, known = key[:MAX_HINTED_LENGTH], _known_keys(model)
    if not known:
        return ""
    if "." not in known[-1]:
        return f". {suggest_name(key, known, f'{noun}s')}"
    moved = [other for other in known if other.rpartition(".")[2] == key.rpartition(".")[2]]
    close = difflib.get_close_matches(key, known, 1, 0.85) or moved or difflib.get_close_matches(key, known, 1)
    return f". Did you mean {close[0]}?" if close else ""


def _field_error(problem: Mapping[str, Any], model: type[BaseModel] | None, noun: str, values: bool) -> FieldError:
    path, kind = tuple(problem["loc"]), problem["type"]
    key = ".".join(part for part in path if isinstance(part, str))
    if kind == "extra_forbidden":
        return FieldError(path, f"unknown {noun}{_hint(key, model, noun)}", kind)
    if kind == "json_invalid":
        return FieldError(path, f"not valid JSON: {problem['ctx']['error']}", kind)
    cause = re.sub(r"^(Value error, |Input )", "", problem["msg"])
    if kind in ("model_type", "dict_type"):
        inside = next((name for name in _known_keys(model) if name.startswith(f"{key}.")), None)
        cause = "must be a table of keys" + (f", such as {inside}" if inside else "")
    # Our own validators write their whole message, and a missing key has no value to show.
    if values and kind not in ("value_error", "missing"):
        cause += f" (got {problem['input']!r:.60})"
    return FieldError(path, cause, kind)


def field_errors(
    error: ValidationFailure, model: type[BaseModel] | None = None, *, noun: str = "key", values: bool = True
) -> list[FieldError]:
    """The first `MAX_LINES` validation errors.

    With the `model` that was validated, an unknown key among the first errors gets a suggestion.
    `noun` is what to call a key. Turn `values` off where the input must not be repeated, as with secrets.
    """
    first = enumerate(itertools.islice(error.errors(), MAX_LINES))
    return [_field_error(problem, model if number < MAX_HINTS else None, noun, values) for number, problem in first]


def to_input_error(
    error: ValidationFailure,
    origin: str | Callable[[FieldError], str] = "",
    model: type[BaseModel] | None = None,
    *,
    noun: str = "key",
    brackets: bool = False,
) -> InputError:
    """An `InputError` with a line for each error. `origin` names the input's source, or is a function that does."""
    found = field_errors(error, model, noun=noun)
    lines = (
        field_error.line(origin if isinstance(origin, str) else origin(field_error), brackets) for field_error in found
    )
    return InputError("\n".join(dict.fromkeys(lines)))
