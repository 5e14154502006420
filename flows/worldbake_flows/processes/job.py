"""The process of one flow run. It is started ahead of the run, since its imports take longer than a small bake."""

import gc
import logging
import multiprocessing
import os
import signal
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from uuid import UUID

import psutil
from prefect.exceptions import Abort
from prefect.flow_engine import load_flow, load_flow_run, run_flow

from worldbake_flows.prefect.client import flush
from worldbake_flows.processes.logs import configure_logs
from worldbake_flows.settings import load_settings

NICENESS = 5  # readers come first


def _exit_with_worker() -> None:
    worker = multiprocessing.parent_process()
    assert worker
    worker.join()
    os._exit(1)


def main(pipe: Connection) -> None:
    """Wait for the worker to send a flow run's environment variables, then execute that run."""
    gc.freeze()  # or a collection would touch, and so copy, every page shared with the fork server
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the worker
    threading.Thread(target=_exit_with_worker, daemon=True).start()
    if sys.platform == "win32":
        psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
    else:
        os.nice(NICENESS)
    configure_logs(load_settings(), process="job")
    try:
        os.environ.update(pipe.recv())
    except EOFError:
        return
    try:
        run = load_flow_run(UUID(os.environ["PREFECT__FLOW_RUN_ID"]))
        with suppress(Abort):
            run_flow(load_flow(run), run, return_type="state")
    except Exception:
        logging.getLogger("worldbake.job").exception("The flow run was cut short.")
        sys.exit(1)
    finally:
        flush()
