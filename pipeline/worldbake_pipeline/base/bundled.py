"""Locate and read config/, which is inside the package in a wheel and at the top of a checkout."""

import functools
import tomllib
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).parents[1]
CONFIG = _PACKAGE / "config" if (_PACKAGE / "config").is_dir() else _PACKAGE.parents[1] / "config"


def presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted((CONFIG / "presets").glob("*.toml"))}


def read_folder(name: str) -> dict[str, dict[str, Any]]:
    """The files of one of config's folders, by their names."""
    return {path.stem: tomllib.loads(path.read_text("utf-8")) for path in sorted((CONFIG / name).glob("*.toml"))}


@functools.cache
def optional_blocks() -> dict[str, dict[str, Any]]:
    """The blocks of blocks/*.toml. They give way to a recipe's own, for a name and for room in the palette.

    Plants come first, next to those of blocks.toml: the fluid rule's quick test takes their ids as one range.
    """
    blocks = {name: keys for topic in read_folder("blocks").values() for name, keys in topic.items()}
    return {
        name: keys | {"colours": blocks[shared]["colours"]} if isinstance(shared := keys.get("colours"), str) else keys
        for name, keys in sorted(blocks.items(), key=lambda entry: entry[1]["kind"] != "plant")
    }


@functools.cache
def bundled_table(name: str) -> dict[str, dict[str, Any]]:
    """Definitions by name, from NAME.toml or from one file each in NAME/. The result is shared: do not change it."""
    if not (path := CONFIG / f"{name}.toml").is_file():
        return read_folder(name)
    return tomllib.loads(path.read_text("utf-8")) | (optional_blocks() if name == "blocks" else {})


def default_palette() -> tuple[str, ...]:
    return tuple(bundled_table("blocks"))


def merge_tables(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Merge top-level tables key by key. Any other value, or a deeper table, is replaced."""
    return base | {
        key: base[key] | value if isinstance(value, dict) and isinstance(base.get(key), dict) else value
        for key, value in changes.items()
    }
