"""The scripts that run in an engine, which `HOST/importer/` holds as an export lays them out."""

import re
from pathlib import Path

from worldbake_pipeline.export.common.context import Export

HOSTS = Path(__file__).parents[1]


def asset_name(export: Export) -> str:
    """What an engine calls this world or window of it. Only letters, digits and _, so it is safe in any script."""
    name = re.sub("[^A-Za-z0-9]+", "_", export.world.path.name).strip("_")[:40] or "world"
    whole = export.window == export.world.manifest.window
    return name if whole else "_".join(map(str, (name, *export.window)))


def write_importer(export: Export, **blanks: str) -> None:
    """Copy the host's files, with ASSET_NAME and each of `blanks` filled in."""
    folder, blanks = HOSTS / export.settings.format / "importer", blanks | {"ASSET_NAME": asset_name(export)}
    for path in sorted(folder.rglob("*.*")):
        if "__pycache__" not in path.parts:
            text = re.sub(r"\b[A-Z_]+\b", lambda word: blanks.get(word[0], word[0]), path.read_text("utf-8"))
            export.path(path.relative_to(folder).as_posix()).write_bytes(text.encode())
