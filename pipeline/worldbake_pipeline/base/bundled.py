"""The files of config/: inside the engine's package in a wheel, and at the top of a checkout."""

import tomllib
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
CONFIG = _PACKAGE / "config" if (_PACKAGE / "config").is_dir() else _PACKAGE.parents[1] / "config"


def presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted((CONFIG / "presets").glob("*.toml"))}


def default_palette() -> tuple[str, ...]:
    return tuple(tomllib.loads((CONFIG / "blocks.toml").read_text(encoding="utf-8"))["palette"])
