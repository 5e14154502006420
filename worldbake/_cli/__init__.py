"""The command line. Each module here adds its commands to `app`, and imports the engine only when run."""

import atexit
import gc
import importlib
import os
import pkgutil
import sys
import warnings

from worldbake._cli.app import app

FAILED, BAD_INPUT = 1, 2


def main() -> None:
    from worldbake_pipeline.base.errors import InputError, WorldbakeError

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
