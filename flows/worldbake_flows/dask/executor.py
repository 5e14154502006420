"""Executors for a plan's tasks: local threads, or a Dask cluster that can reach the world's folder or its object store.

Tasks go out in batches, and each batch is a Prefect task that waits for a plain Dask future: Prefect's own Dask runner
costs 0.2 s per task. Workers hash their own files, and the coordinator trusts those hashes.
"""

import contextvars
import functools
import os
import pickle
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import NamedTuple

from worldbake_flows.dask.shared_inputs import Inputs, shared_inputs, with_inputs
from worldbake_pipeline.bake.plan import Plan, Task
from worldbake_pipeline.bake.planning import engine_version
from worldbake_pipeline.bake.runner import run_task
from worldbake_pipeline.base.errors import InputError, StoreError, UnavailableError, WorldbakeError
from worldbake_pipeline.base.sharing import Crew
from worldbake_pipeline.store.files import StoredFile, mark_verified, names
from worldbake_pipeline.store.task_records import load_record

ADDRESS = "DASK_SCHEDULER_ADDRESS"
WORKER_WAIT_SECONDS = 120
BACKLOG = 2  # batches in flight per cluster thread, so that no thread idles between batches
MAX_IN_BATCH = 64


class TaskExecutor(NamedTuple):
    """Runs a plan's tasks in batches."""

    batches: Callable[[Sequence[Task]], list[Sequence[Task]]]  # splits one stage's tasks
    run: Callable[[Sequence[Task]], list[bool]]  # runs a batch; returns whether each task was reused
    concurrency: int  # batches at a time
    abandon: Callable[[], None] = lambda: None  # stops waiting for batches on remote workers


@contextmanager
def local_executor(plan: Plan, workers: int) -> Iterator[TaskExecutor]:
    """Runs each task as its own batch, on this process's threads. Idle ones help the others."""
    with closing(Crew(workers)) as crew:

        def run(batch: Sequence[Task]) -> list[bool]:
            return [crew.submit(contextvars.copy_context().run, run_task, plan, task).result() for task in batch]

        yield TaskExecutor(lambda tasks: [[task] for task in tasks], run, workers)


def shrinking_batches(tasks: Sequence[Task], concurrency: int) -> list[Sequence[Task]]:
    """Each batch is a fixed fraction of the remaining tasks, so batches are few and workers still finish together."""
    batches, start = list[Sequence[Task]](), 0
    while start < len(tasks):
        size = min(-(-(len(tasks) - start) // concurrency), MAX_IN_BATCH)
        batches.append(tasks[start : (start := start + size)])
    return batches


def _run_on_worker(
    pickled_plan: bytes, batch: Sequence[Task], version: str, inputs: Inputs
) -> tuple[list[bool], list[StoredFile]]:
    """Returns whether each task was reused, and the files that the batch wrote or verified."""
    if engine_version() != version:
        raise WorldbakeError(
            "a Dask worker has another version of worldbake, Python, numpy, scipy or numba than this machine"
        )
    plan = pickle.loads(pickled_plan)
    if not names(plan.folder, ".*"):
        raise StoreError(f"{plan.folder}: a Dask worker finds nothing there. All must share it, at this same path.")
    plan = with_inputs(plan, inputs)
    reused = [run_task(plan, task) for task in batch]
    return reused, [stored for task in batch for stored in load_record(plan.folder, task.key).files.values()]


@contextmanager
def dask_executor(plan: Plan, workers: int) -> Iterator[TaskExecutor]:
    """Uses the cluster at DASK_SCHEDULER_ADDRESS, or else starts `workers` local processes on loopback.

    Dask reruns a lost worker's batch elsewhere, which is safe because files are written atomically.
    """
    try:
        from distributed import Client
        from distributed.protocol.pickle import dumps

        from worldbake_flows.dask.local_cluster import local_cluster
    except ImportError:
        raise InputError('runner: dask needs the extra of that name: pip install ".[dask]"') from None

    # Pickled once, or the client and the scheduler would each walk all of the plan for every batch.
    pickled = dumps(plan.without_tasks())
    with ExitStack() as stack:
        local = stack.enter_context(local_executor(plan, workers))
        address = os.environ.get(ADDRESS) or stack.enter_context(local_cluster(workers))
        try:
            client = stack.enter_context(Client(address, set_as_default=False))
            client.wait_for_workers(1, WORKER_WAIT_SECONDS)
        except TimeoutError:
            raise WorldbakeError(f"{ADDRESS}: the scheduler at {address} has no workers") from None
        except (OSError, ValueError) as error:
            raise WorldbakeError(f"{ADDRESS}: the scheduler at {address} cannot be used: {error}") from None
        concurrency = BACKLOG * max(workers, sum(client.nthreads().values()))
        inputs = stack.enter_context(shared_inputs(plan))

        abandoned, waits = threading.Event(), list[threading.Event]()

        def abandon() -> None:
            abandoned.set()
            for done in waits:
                done.set()

        def run(batch: Sequence[Task]) -> list[bool]:
            if not plan.stages[batch[0].stage].distributable:
                return local.run(batch)
            # As one opaque call, since Dask would search every argument for its own kinds of task.
            call = functools.partial(_run_on_worker, pickled, batch, engine_version(), inputs)
            future, done = client.submit(call, key=f"{batch[0].stage}-{uuid.uuid4()}"), threading.Event()
            waits.append(done)
            future.add_done_callback(lambda _: done.set())
            if not abandoned.is_set():
                done.wait()
            if abandoned.is_set():
                raise UnavailableError("the bake was interrupted")
            reused, written = future.result()
            for stored in written:
                mark_verified(plan.folder, stored)
            return reused

        yield TaskExecutor(lambda tasks: shrinking_batches(tasks, concurrency), run, concurrency, abandon)
