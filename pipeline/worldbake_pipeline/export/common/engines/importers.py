"""Copy the scripts in `HOST/importer/`, which run inside an engine, into an export."""

import re
from pathlib import Path

from worldbake_pipeline.export.common.context import Export

HOSTS = Path(__file__).parents[2]


def asset_name(export: Export) -> str:
    """The engine's name for this world or window. It has only letters, digits and _, so it is safe in any script."""
    name = re.sub("[^A-Za-z0-9]+", "_", export.world.path.name).strip("_")[:40] or "world"
    whole = export.window == export.world.manifest.window
    return name if whole else "_".join(map(str, (name, *export.window)))


def write_importer(export: Export, **placeholders: str) -> None:
    """Copy the host's files, substituting ASSET_NAME and each of `placeholders`."""
    folder = HOSTS / export.settings.format / "importer"
    placeholders["ASSET_NAME"] = asset_name(export)
    for path in sorted(folder.rglob("*.*")):
        if "__pycache__" not in path.parts:
            text = re.sub(r"\b[A-Z_]+\b", lambda word: placeholders.get(word[0], word[0]), path.read_text("utf-8"))
            export.path(path.relative_to(folder).as_posix()).write_bytes(text.encode())
