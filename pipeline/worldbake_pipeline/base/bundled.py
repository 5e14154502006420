"""Locate and read config/, which is inside the package in a wheel and at the top of a checkout."""

import functools
import tomllib
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).parents[1]
CONFIG = _PACKAGE / "config" if (_PACKAGE / "config").is_dir() else _PACKAGE.parents[1] / "config"


def presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted((CONFIG / "presets").glob("*.toml"))}


@functools.cache
def bundled_table(name: str) -> dict[str, dict[str, Any]]:
    """Definitions by name, from NAME.toml or from one file each in NAME/. The result is shared: do not change it."""
    if (CONFIG / name).is_dir():
        return {path.stem: tomllib.loads(path.read_text("utf-8")) for path in sorted((CONFIG / name).glob("*.toml"))}
    return tomllib.loads((CONFIG / f"{name}.toml").read_text("utf-8"))


def default_palette() -> tuple[str, ...]:
    return tuple(bundled_table("blocks"))


def merge_tables(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Merge top-level tables key by key. Any other value, or a deeper table, is replaced."""
    return base | {
        key: base[key] | value if isinstance(value, dict) and isinstance(base.get(key), dict) else value
        for key, value in changes.items()
    }
