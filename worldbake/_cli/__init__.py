"""The command line. Each module here adds its commands to `app`, and imports the engine only when run."""

import atexit
import codecs
import gc
import importlib
import io
import os
import pkgutil
import sys
import warnings

from worldbake._cli.app import app
from worldbake_pipeline.base.errors import InputError, WorldbakeError

FAILED, BAD_INPUT = 1, 2
ASCII_SYMBOLS = str.maketrans({"×": "x", "²": "^2", "³": "^3", "−": "-", "–": "-", "…": "...", "°": " deg"})


def _replace_with_ascii(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end].translate(ASCII_SYMBOLS)
    return text.encode("ascii", "backslashreplace").decode(), error.end


def _print_in_any_encoding() -> None:
    """Windows gives a pipe the machine's legacy code page, which may lack our signs or a user's names."""
    codecs.register_error("worldbake", _replace_with_ascii)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and codecs.lookup(stream.encoding).name != "utf-8":
            stream.reconfigure(errors="worldbake")


def main() -> None:
    _print_in_any_encoding()
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin as numpy and scipy load
    atexit.register(gc.freeze)  # or Python spends a good part of a second collecting as it exits
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    try:
        app(prog_name="worldbake")
    except WorldbakeError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT if isinstance(error, InputError) else FAILED)
    except OSError as error:
        print(f"error: {error.filename or 'worldbake'}: {error.strerror or error}", file=sys.stderr)
        sys.exit(FAILED)
    except MemoryError:
        print("error: out of memory. Lower region_size or --workers.", file=sys.stderr)
        sys.exit(FAILED)
