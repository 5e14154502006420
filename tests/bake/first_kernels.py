"""Prints the kernels that a default bake calls, and those that its exports add. To bring the lists up to date:

python3 run.py python -m tests.bake.first_kernels --write
"""

import subprocess
import sys
import tempfile

from numba import types
from numba.core.dispatcher import Dispatcher

import worldbake
from worldbake_pipeline.bake.precompiling import KERNEL_LIST, export_kernel_list

ENGINE = "worldbake_pipeline."
GAMES = "luanti", "minecraft"
LISTS = KERNEL_LIST, *map(export_kernel_list, GAMES)


def _name(definition):
    return f"{definition.__module__.removeprefix(ENGINE)}.{definition.__name__}"


def _written(kind):
    if isinstance(kind, types.BaseNamedTuple):
        return f"Named({_name(kind.instance_class)!r}, {', '.join(map(_written, kind))})"
    if isinstance(kind, types.BaseTuple):
        return f"Tuple([{', '.join(map(_written, kind))}])"
    if isinstance(kind, types.Array) and kind.mutable and kind.layout == "C":
        return f"{kind.dtype!r}[{':, ' * (kind.ndim - 1)}::1]"
    return f"Omitted({kind.value!r})" if isinstance(kind, types.Omitted) else repr(kind)


def called():
    """Those that Python called, or None if any had to be compiled, as that also loads the kernels that they call."""
    modules = [module for name, module in sys.modules.items() if name.startswith(ENGINE)]
    kernels = {value for module in modules for value in vars(module).values() if isinstance(value, Dispatcher)}
    if any(kernel.stats.cache_misses for kernel in kernels):
        return None
    return sorted(
        f"{_name(kernel.py_func)} {', '.join(map(_written, signature))}\n"
        for kernel in kernels
        for signature in kernel.signatures
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, worldbake.bake("island", f"{folder}/world") as world:
        baking = called()
        for game in GAMES:
            worldbake.export(world, game, f"{folder}/{game}", window=(512, 512, 768, 768))
    if (everything := called()) is None:
        sys.exit(subprocess.call([sys.executable, "-m", __spec__.name, *sys.argv[1:]]))
    others = (tuple(f"export.{other}." for other in GAMES if other != game) for game in GAMES)
    added = ([line for line in everything if line not in baking and not line.startswith(names)] for names in others)
    for path, lines in zip(LISTS, (baking, *added), strict=True):
        if "--write" in sys.argv:
            path.write_text("".join(lines), "ascii")
        print(*lines, sep="", end="")
