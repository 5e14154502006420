"""The Typer application, and the arguments that commands share."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Annotated

import typer

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.store.files.paths import parse_location

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

WorldFolder = Annotated[
    Path,
    typer.Argument(
        metavar="DIR", help="A world's folder, or its s3:// URL.", show_default=False, parser=parse_location
    ),
]


def _print_version(asked: bool) -> None:
    if asked:
        print(f"worldbake {metadata.version('worldbake')}")
        raise typer.Exit


@app.callback()
def worldbake(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Bake game worlds: eroded terrain, lakes, rivers, and voxel chunks whose water is at rest.

    Exit status: 0 done, 1 failed, 2 bad input.
    """


@contextmanager
def heavy_imports() -> Iterator[None]:
    """Wraps the imports of a compute-heavy command, and tunes the garbage collector and malloc for it."""
    gc.disable()  # the imports make many objects and no garbage
    yield
    from worldbake_pipeline.base.memory import keep_freed_memory

    gc.freeze()
    gc.enable()
    keep_freed_memory()


def parse_window(text: str) -> tuple[int, int, int, int]:
    """The value of a --window option."""
    try:
        x, z, width, depth = map(int, text.replace(",", " ").split())
    except ValueError:
        raise InputError(f"--window {text}: expected four whole numbers, X,Z,WIDTH,DEPTH") from None
    return x, z, width, depth
