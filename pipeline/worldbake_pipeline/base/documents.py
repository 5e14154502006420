"""Decode and parse users' TOML, YAML and JSON into plain dictionaries, within size limits."""

import codecs
import functools
import json
import re
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.validation import describe_json_error

SUFFIXES = (".toml", ".yaml", ".yml", ".json")
MAX_BYTES = 256 * 1024
MAX_NESTING = 16
# YAML aliases can expand a few bytes into billions of values.
MAX_VALUES = 20_000
# The limit for a document with drawn features, where each point counts as three values.
MAX_DRAWN_VALUES = 80_000
MAX_KEY_LENGTH, MAX_TEXT_LENGTH = 1024, 16_384
DECIMAL_COMMA = re.compile(r"([=:][ \t]*)([-+]?\d+,\d+)(?=[ \t]*(?:[,}#]|$))", re.MULTILINE)
# 128 opening brackets with no closing one between them.
DEEP_YAML = re.compile(r"(?:[\[{][^\[\]{}]*+){128}")


def text_decoder(sample: bytes) -> Any:
    """An incremental decoder for the encoding of `sample`, chosen as Firefox chooses it. A byte-order mark wins."""
    import tors  # imported here, so that a command that reads no text starts faster
    import webencodings

    # The hint of a Western European domain keeps a file with a single accent in Windows-1252.
    return webencodings.IncrementalDecoder(
        webencodings.Encoding(name := tors.detect_encoding(sample, tld="de"), codecs.lookup(name))
    )


def decode(raw: bytes) -> str:
    """Decode a whole file, and normalise its line ends and no-break spaces."""
    text: str = text_decoder(raw).decode(raw, final=True)
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ")


def _lowercase_keys(pairs: Any) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        name = str(key).strip().lower()
        if name in table:
            raise ValueError(f"the key {name} is given twice")
        table[name] = value
    return table


def normalize_document(document: Any, origin: str) -> Any:
    """A copy with lower-case keys, refused if it is too deep or too large.

    A dotted key counts as the nested tables it expands to, so the limits still hold after expansion.
    """
    remaining = limit = MAX_DRAWN_VALUES if isinstance(document, Mapping) and document.get("features") else MAX_VALUES

    def copy(value: Any, depth: int, key: str = "") -> Any:
        nonlocal remaining
        if len(key) > MAX_KEY_LENGTH:
            raise ValueError(f"the key {key:.40}… is longer than the limit of {MAX_KEY_LENGTH:,} characters")
        depth += key.count(".")
        remaining -= 1 + key.count(".")
        if depth > MAX_NESTING or remaining < 0:
            raise ValueError(f"more than {MAX_NESTING} levels of nesting or {limit:,} values")
        if isinstance(value, Mapping):
            return _lowercase_keys((name, copy(item, depth + 1, str(name))) for name, item in value.items())
        if isinstance(value, str) and len(value) > MAX_TEXT_LENGTH:
            raise ValueError(f"{key or 'a value'}: longer than the limit of {MAX_TEXT_LENGTH:,} characters")
        return [copy(item, depth + 1) for item in value] if isinstance(value, list | tuple) else value

    try:
        return copy(document, 0)
    except ValueError as error:
        raise InputError(f"{origin}: {error}") from None


def _load_with_decimal_commas(load: Callable[[str], Any], text: str) -> Any:
    """Parse TOML or JSON. If that fails, try again with values such as 2,5 quoted, for the settings to convert."""
    try:
        return load(text)
    except ValueError:
        return load(DECIMAL_COMMA.sub(r'\1"\2"', text))


def parse(text: str, suffix: str, origin: str) -> Any:
    try:
        if suffix == ".toml":
            document = _load_with_decimal_commas(tomllib.loads, text)
        elif suffix == ".json":
            document = _load_with_decimal_commas(functools.partial(json.loads, object_pairs_hook=_lowercase_keys), text)
        elif DEEP_YAML.search(text):
            raise RecursionError  # the parser would take seconds to find that out
        else:
            document = YAML(typ="safe", pure=True).load(text)
    except RecursionError:
        raise InputError(f"{origin}: more than {MAX_NESTING} levels of nesting") from None
    except json.JSONDecodeError as error:
        raise InputError(f"{origin}: {describe_json_error(error)}") from None
    except MarkedYAMLError as error:
        line = f" (at line {error.problem_mark.line + 1})" if error.problem_mark else ""
        raise InputError(f"{origin}: not valid YAML: {error.problem}{line}") from None
    except (ValueError, TypeError, YAMLError) as error:
        raise InputError(f"{origin}: not valid {suffix[1:].upper()}: {error}") from None
    return normalize_document(document, origin)


def read_start(path: Path, size: int) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(size)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None


def read(path: Path) -> dict[str, Any]:
    raw = read_start(path, MAX_BYTES + 1)
    if len(raw) > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_BYTES // 1024} KiB")
    text = decode(raw)
    if not text.strip():
        raise InputError(f"{path}: the file is empty")
    document = parse(text, path.suffix.lower(), str(path))
    if not isinstance(document, dict | None):
        raise InputError(f"{path}: must hold keys and their values, such as seed and size")
    return document or {}
