"""Run a command in the project's locked environment, setting it up first where needed.

    python3 run.py worldbake bake island
    python3 run.py pytest

It needs only Python: uv goes into `.uv/`, and the packages of `uv.lock` into `.venv/`. The tools of development are
installed by the first command that is not `worldbake`.
Arguments go to `uv run`, so `--group benchmarks` may come before the command.
"""

import os
import signal
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PROGRAMS, SUFFIX = ("Scripts", ".exe") if os.name == "nt" else ("bin", "")


def find_uv() -> Path:
    """The checkout's own uv, installed on first use."""
    programs = ROOT / ".uv" / PROGRAMS
    uv = programs / f"uv{SUFFIX}"
    if not uv.exists():
        print("Setting up the environment (first run only).", file=sys.stderr)
        venv.create(ROOT / ".uv", with_pip=True)
        pip = [str(programs / f"python{SUFFIX}"), "-m", "pip", "--disable-pip-version-check"]
        subprocess.run([*pip, "install", "--quiet", "uv"], check=True)
    return uv


def main() -> int:
    if len(sys.argv) < 2:
        print(__doc__, file=sys.stderr)
        return 2
    is_user = sys.argv[1] == "worldbake"
    is_installed = (ROOT / ".venv" / PROGRAMS / f"{'worldbake' if is_user else 'pytest'}{SUFFIX}").exists()
    if sys.dont_write_bytecode and not is_installed:  # or Python would compile each module at every start
        os.environ.setdefault("UV_COMPILE_BYTECODE", "1")
    os.environ.pop("VIRTUAL_ENV", None)
    command = [str(find_uv()), "run", "--frozen", "--project", str(ROOT), "--python", sys.executable]
    command += ["--no-dev", "--extra", "dask"] * is_user + sys.argv[1:]
    if os.name == "nt":
        signal.signal(signal.SIGINT, lambda *_: None)  # the command gets Ctrl-C too, and ends in its own time
        return subprocess.call(command)
    os.execv(command[0], command)


if __name__ == "__main__":
    sys.exit(main())
