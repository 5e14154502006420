"""Runs a plan as Prefect tasks: one for each of the plan's tasks, or on a cluster one for each batch of them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

from prefect import get_run_logger, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.futures import PrefectFuture, as_completed
from prefect.task_runners import ThreadPoolTaskRunner

from worldbake_flows.dask.executor import TaskExecutor, dask_executor, local_executor
from worldbake_pipeline.bake.plan import Plan, Task
from worldbake_pipeline.bake.runner import Progress, ProgressListener, run_plan
from worldbake_pipeline.base.errors import InputError, UnavailableError
from worldbake_pipeline.store.format.manifest_files import read_manifest

RETRY_DELAYS = [1.0, 5.0]

# Passed by context, because Prefect would traverse the whole plan for every task if it were an argument.
_work: ContextVar[Callable[[int], list[bool]]] = ContextVar("work")


def _should_retry(_task: Any, _run: Any, state: Any) -> bool:
    """Bad input would fail again, and an outage of the store is retried by the job as a whole."""
    return not isinstance(state.data, InputError | UnavailableError)


@task(
    retries=len(RETRY_DELAYS),
    retry_delay_seconds=RETRY_DELAYS,
    retry_condition_fn=_should_retry,
    cache_policy=NO_CACHE,
    persist_result=False,
)
def _bake_task(batch: int) -> list[bool]:
    return _work.get()(batch)


def _batch_name(batch: Sequence[Task]) -> str:
    return batch[0].name + (f" and {len(batch) - 1} more" if len(batch) > 1 else "")


def _run_stage(executor: TaskExecutor, threads: ThreadPoolTaskRunner[Any], parts: Sequence[Task]) -> Iterator[bool]:
    batches = executor.batches(parts)

    def work(number: int) -> list[bool]:
        reused, batch = executor.run(batches[number]), batches[number]
        get_run_logger().info("%s: %s (%s)", _batch_name(batch), "reused" if all(reused) else "baked", batch[0].key)
        return reused

    token, futures = _work.set(work), list[PrefectFuture[list[bool]]]()
    try:
        for number, batch in enumerate(batches):
            named = _bake_task.with_options(name=batch[0].stage, task_run_name=_batch_name(batch))
            futures.append(threads.submit(named, {"batch": number}))
    finally:
        _work.reset(token)
    for future in as_completed(futures):
        yield from future.result()


def _summary_markdown(plan: Plan, stages: Sequence[Progress]) -> str:
    manifest = read_manifest(plan.folder)
    lines = [
        f"Revision {manifest.revision}: {manifest.size[0]} × {manifest.size[1]} cells, seed {plan.recipe.seed}.",
        "\n| stage | tasks | reused | seconds |\n|---|---|---|---|",
        *(f"| {stage.stage} | {stage.total} | {stage.reused} | {stage.seconds:.2f} |" for stage in stages),
        "\n| figure | value |\n|---|---|",
        *(f"| {name} | {value} |" for name, value in manifest.summary.items()),
    ]
    return "\n".join(lines)


def open_executor(plan: Plan, workers: int, dask: bool) -> AbstractContextManager[TaskExecutor]:
    return (dask_executor if dask else local_executor)(plan, workers)


def run_as_tasks(plan: Plan, executor: TaskExecutor, listener: ProgressListener | None) -> list[Progress]:
    """Run a plan as tasks of the calling flow. The caller holds the folder's lock."""
    with ThreadPoolTaskRunner[Any](executor.concurrency) as threads:
        try:
            return run_plan(plan, lambda parts: _run_stage(executor, threads, parts), listener)
        except KeyboardInterrupt:  # Ctrl+C ends local Dask workers too, and the threads would wait for them for ever
            executor.abandon()
            raise


def bake_as_tasks(plan: Plan, executor: TaskExecutor, listener: ProgressListener | None) -> None:
    """Run a bake's plan, and attach its summary to the flow run."""
    summary = _summary_markdown(plan, run_as_tasks(plan, executor, listener))
    create_markdown_artifact(summary, key="bake-summary", description="What was baked, and how long it took.")
