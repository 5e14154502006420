"""Running regions on a Dask cluster whose workers share the world's folder.

Each region is still a Prefect task, which waits for a plain Dask future: Prefect's own Dask runner
costs a fifth of a second for every task.
"""

import logging
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from worldbake_pipeline.baking.planning import engine_version
from worldbake_pipeline.baking.runner import run_task
from worldbake_pipeline.base.errors import InputError, StoreError, WorldbakeError
from worldbake_pipeline.stages.plan import Plan, Task

ADDRESS = "DASK_SCHEDULER_ADDRESS"
WORKER_WAIT_SECONDS = 120
# Regions handed out for each of the cluster's threads, so that none idles between two.
BACKLOG = 2


def _run_on_worker(plan: Plan, task: Task, version: str) -> bool:
    if engine_version() != version:
        raise WorldbakeError(
            "a Dask worker has another version of worldbake, Python, numpy, scipy or numba than this machine"
        )
    if not plan.folder.is_dir():
        raise StoreError(f"{plan.folder}: a Dask worker has no such folder. All must share it, at this same path.")
    return run_task(plan, task)


@contextmanager
def on_cluster(plan: Plan, workers: int) -> Iterator[tuple[Callable[[Plan, Task], bool], int]]:
    """A stand-in for `run_task`, and how many tasks to run at once.

    The cluster is the one at DASK_SCHEDULER_ADDRESS, or else `workers` local processes on loopback.
    Dask runs a lost worker's region again elsewhere, which is safe: a region's files appear whole or not at all.
    """
    try:
        from distributed import Client, LocalCluster
    except ImportError:
        raise InputError('runner: dask needs the extra of that name: pip install ".[dask]"') from None

    slim = plan.for_worker()
    with ExitStack() as stack:
        address = os.environ.get(ADDRESS)
        if not address:
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                local_directory=stack.enter_context(tempfile.TemporaryDirectory()),
                silence_logs=logging.ERROR,
            )
            address = stack.enter_context(cluster).scheduler_address
        try:
            client = stack.enter_context(Client(address, set_as_default=False))
            client.wait_for_workers(1, WORKER_WAIT_SECONDS)
        except TimeoutError:
            raise WorldbakeError(f"{ADDRESS}: the scheduler at {address} has no workers") from None
        except (OSError, ValueError) as error:
            raise WorldbakeError(f"{ADDRESS}: the scheduler at {address} cannot be used: {error}") from None

        def run(whole: Plan, task: Task) -> bool:
            if not whole.stages[task.stage].spread:
                return run_task(whole, task)
            return client.submit(_run_on_worker, slim, task, engine_version(), pure=False).result()

        yield run, BACKLOG * max(workers, sum(client.nthreads().values()))
