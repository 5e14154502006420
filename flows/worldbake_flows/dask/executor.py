"""Running a plan's tasks on a Dask cluster whose workers reach the world's folder or its object store.

Tasks go out in batches, and each batch is a Prefect task that waits for a plain Dask future: Prefect's own Dask runner
costs a fifth of a second for every task. Workers hash their own files, and the coordinator takes their word.
"""

import functools
import os
import pickle
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from worldbake_flows.dask.shared_inputs import Inputs, shared_inputs, with_inputs
from worldbake_pipeline.bake.plan import Plan, Task
from worldbake_pipeline.bake.planning import engine_version
from worldbake_pipeline.bake.runner import run_task
from worldbake_pipeline.base.errors import InputError, StoreError, UnavailableError, WorldbakeError
from worldbake_pipeline.store.files import StoredFile, mark_verified, names
from worldbake_pipeline.store.writer import load_record

ADDRESS = "DASK_SCHEDULER_ADDRESS"
WORKER_WAIT_SECONDS = 120
BACKLOG = 2  # batches handed out for each of the cluster's threads, so that none idles between two
MAX_IN_BATCH = 64


class TaskExecutor(NamedTuple):
    """Who does a plan's tasks."""

    batches: Callable[[Sequence[Task]], list[Sequence[Task]]]  # shares out one stage's tasks
    run: Callable[[Sequence[Task]], list[bool]]  # does a batch, and says of each task whether it was reused
    concurrency: int  # batches
    abandon: Callable[[], None] = lambda: None  # ends the waiting for batches that are being done elsewhere


def local_executor(plan: Plan, workers: int) -> TaskExecutor:
    """This process's own threads."""
    return TaskExecutor(
        lambda tasks: [[task] for task in tasks], lambda batch: [run_task(plan, one) for one in batch], workers
    )


def shrinking_batches(tasks: Sequence[Task], concurrency: int) -> list[Sequence[Task]]:
    """Each is a share of what is left, so that most tasks go in large batches and all workers still end together."""
    batches, start = list[Sequence[Task]](), 0
    while start < len(tasks):
        size = min(-(-(len(tasks) - start) // concurrency), MAX_IN_BATCH)
        batches.append(tasks[start : (start := start + size)])
    return batches


def _run_on_worker(
    pickled_plan: bytes, batch: Sequence[Task], version: str, inputs: Inputs
) -> tuple[list[bool], list[StoredFile]]:
    """Whether each task was reused, and the files that it has written or verified."""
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
    """The cluster at DASK_SCHEDULER_ADDRESS, or else `workers` local processes on loopback.

    Dask runs a lost worker's batch again elsewhere, which is safe: a task's files appear whole or not at all.
    """
    try:
        from distributed import Client
        from distributed.protocol.pickle import dumps

        from worldbake_flows.dask.local_cluster import local_cluster
    except ImportError:
        raise InputError('runner: dask needs the extra of that name: pip install ".[dask]"') from None

    # Pickled once, or the client and the scheduler would each walk all of the plan for every batch.
    pickled, own = dumps(plan.without_tasks()), local_executor(plan, workers)
    with ExitStack() as stack:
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
                return own.run(batch)
            # As one opaque call, since Dask would search every argument for its own kinds of task.
            call = functools.partial(_run_on_worker, pickled, batch, engine_version(), inputs)
            future, done = client.submit(call, key=f"{batch[0].stage}-{uuid.uuid4()}"), threading.Event()
            waits.append(done)
            future.add_done_callback(lambda _: done.set())
            if not abandoned.is_set():
                done.wait()
            if abandoned.is_set():
                raise UnavailableError("the bake was interrupted")
            reused, made = future.result()
            for stored in made:
                mark_verified(plan.folder, stored)
            return reused

        yield TaskExecutor(lambda tasks: shrinking_batches(tasks, concurrency), run, concurrency, abandon)
