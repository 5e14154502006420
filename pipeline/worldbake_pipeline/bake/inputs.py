"""Keeping a copy of each file that a recipe names in the world's folder, and baking from those copies."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from worldbake_pipeline.base.errors import StoreError
from worldbake_pipeline.elevation.formats.sidecars import with_sidecars
from worldbake_pipeline.elevation.placement import xyz_tile_georeference
from worldbake_pipeline.store import files
from worldbake_pipeline.store.files.paths import INPUTS
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.store.format.provenance import InputFile


def _map_paths(document: Any, change: Callable[[str, str], str], keys: tuple[str, ...] = ()) -> Any:
    """A copy of a stored recipe with `change(dotted key, path)` for each path. A list's items are keyed by number."""
    if isinstance(document, dict):
        return {key: _map_paths(part, change, (*keys, key)) for key, part in document.items()}
    if isinstance(document, list):
        return [_map_paths(part, change, (*keys, str(number))) for number, part in enumerate(document)]
    is_path = isinstance(document, str) and keys[-2 if keys[-1].isdigit() else -1] == "file"
    return change(".".join(keys), document) if is_path else document


def original_paths(recipe: dict[str, Any]) -> dict[str, Path]:
    paths = dict[str, str]()
    _map_paths(recipe, paths.setdefault)
    return {key: Path(path) for key, path in paths.items()}


def _portable_name(path: Path) -> str:
    """A file's name, after as few of its folders as a web tile needs to give its position."""
    names = ("/".join(path.parts[-count:]) for count in (1, 2, 3))
    return next(name for name in names if xyz_tile_georeference(Path(name)) == xyz_tile_georeference(path))


def _is_kept(folder: Path, kept: InputFile) -> bool:
    with suppress(StoreError):
        return files.exists(folder / kept.file) and bool(files.verify_once(folder, kept))
    return False


def _keep(folder: Path, source: Path) -> InputFile:
    try:
        digest = files.hash_file(source)
        kept = InputFile(file=f"{INPUTS}/{digest}", sha256=digest, name=_portable_name(source))
        if not _is_kept(folder, kept):
            files.copy_in(folder / kept.file, source)
    except OSError as error:
        raise StoreError(f"{source}: cannot be read: {error.strerror}") from None
    return kept


def keep_inputs(folder: Path, recipe: dict[str, Any]) -> dict[str, tuple[InputFile, ...]]:
    """Copy a recipe's files and their sidecars into a world. A bake can go without a texture, so one may be missing."""
    paths = original_paths(recipe)
    kept = {
        path: tuple(_keep(folder, part) for part in with_sidecars(path))
        for path in set(paths.values())
        if path.is_file()
    }
    return {key: kept[path] for key, path in paths.items() if path in kept}


def input_bytes(recipe: dict[str, Any]) -> int:
    return sum(map(files.size, set(original_paths(recipe).values())))


def restore_inputs(folder: Path, manifest: Manifest) -> tuple[list[str], list[str]]:
    """Copy damaged inputs again from unchanged originals. Returns the names of those restored, and of those lost."""
    restored, lost, paths = list[str](), list[str](), original_paths(manifest.recipe)
    for key, group in manifest.provenance.inputs.items() if manifest.provenance else ():
        for kept in (kept for kept in group if not _is_kept(folder, kept)):
            source = paths[key].with_name(Path(kept.name).name)
            with suppress(OSError):
                if files.hash_file(source) == kept.sha256:
                    files.copy_in(folder / kept.file, source)
            (restored if _is_kept(folder, kept) else lost).append(kept.name)
    return restored, lost


@contextmanager
def recipe_with_kept_inputs(folder: Path, manifest: Manifest) -> Iterator[dict[str, Any]]:
    """Yield a world's recipe, naming temporary copies of its kept inputs. A path that has none stays as it was."""
    inputs = manifest.provenance.inputs if manifest.provenance else {}
    with tempfile.TemporaryDirectory(prefix="worldbake-inputs-") as scratch:

        def unpack(key: str, original: str) -> str:
            if not ((group := inputs.get(key)) and all(_is_kept(folder, kept) for kept in group)):
                return original
            copies = [Path(scratch, f"input{list(inputs).index(key)}", kept.name) for kept in group]
            for kept, copy in zip(group, copies, strict=True):
                try:
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(files.on_disk(folder / kept.file), copy)
                except OSError as error:
                    raise StoreError(f"{copy}: cannot be written: {error.strerror}") from None
            return str(copies[0])

        yield _map_paths(manifest.recipe, unpack)
