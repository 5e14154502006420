"""Running a plan. Every runner goes through `run_plan` and `run_task`; only the scheduling differs."""

import dataclasses
import functools
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import as_completed
from contextlib import closing, nullcontext
from typing import NamedTuple, get_args

from worldbake_pipeline.bake.exporting import Exporter
from worldbake_pipeline.bake.plan import Plan, Task
from worldbake_pipeline.bake.replay import read_whole_log, replay_changes
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.memory import prefault_memory, release_freed_memory
from worldbake_pipeline.base.sharing import Crew
from worldbake_pipeline.edits.moved_ground import MovedEdits
from worldbake_pipeline.store.history.compaction import log_failure
from worldbake_pipeline.store.history.recovery import find_latest
from worldbake_pipeline.store.task_records import is_stored, save_record

RELEASE_SECONDS = 20.0  # between returns of freed memory to the system; each costs the next task page faults
BYTES_PER_CELL = 100  # of a region, to prefault: slightly less than its worker adds to the earlier stages' memory


class Progress(NamedTuple):
    stage: str
    done: int
    total: int
    reused: int  # of those done, the tasks whose result was stored already
    seconds: float


ProgressListener = Callable[[Progress], None]
# Runs one stage's tasks, and yields what `run_task` returns as each finishes.
Scheduler = Callable[[Sequence[Task]], Iterable[bool]]


def run_task(plan: Plan, task: Task) -> bool:
    """Run one task, unless its result is stored and intact. Returns whether it was reused."""
    stage = plan.stages[task.stage]
    if not stage.publishes and is_stored(plan.folder, task.key):
        return True
    record = stage.run(plan, task)
    with log_failure(plan.folder, "recording the task") if stage.publishes else nullcontext():
        save_record(plan.folder, task.key, record)
    return False


def check_change_options(keep_changes: bool, discard_changes: bool, moved_edits: str | None) -> None:
    """Refuse a combination of a bake's options that makes no sense."""
    if keep_changes and discard_changes:
        raise InputError("keep_changes: cannot go with discard_changes. Choose one.")
    if moved_edits not in (None, *get_args(MovedEdits)):
        raise InputError(f"moved_edits: must be carry or leave (got {moved_edits!r:.60})")
    if moved_edits and not keep_changes:
        raise InputError("moved_edits: needs keep_changes")


def with_edit_replay(plan: Plan, moved_edits: MovedEdits | None = None, accept_loss: bool = False) -> Plan:
    """A copy of a bake's plan that replays the world's edits and weather before it publishes."""
    read_whole_log(plan.folder, find_latest(plan.folder), accept_loss)  # a log with gaps is refused before the work
    replay = functools.partial(replay_changes, moved_edits=moved_edits, accept_loss=accept_loss)
    return dataclasses.replace(plan, replay=replay, discard_changes=True)


def _run_stages(plan: Plan, schedule: Scheduler, notify: ProgressListener) -> list[Progress]:
    report, released = [], time.perf_counter()
    for stage in filter(lambda name: plan.stages[name].tasks, list(plan.stages)):  # as `then` has left them
        tasks, start = plan.stages[stage].tasks, time.perf_counter()
        notify(progress := Progress(stage, 0, len(tasks), 0, 0.0))
        for reused in schedule(tasks):
            seconds = time.perf_counter() - start
            notify(progress := Progress(stage, progress.done + 1, len(tasks), progress.reused + reused, seconds))
            if time.perf_counter() - released > RELEASE_SECONDS:
                release_freed_memory()
                released = time.perf_counter()
        report.append(progress)
        if then := plan.stages[stage].then:
            then(plan)
    return report


def run_plan(plan: Plan, schedule: Scheduler, listener: ProgressListener | None, cores: int = 0) -> list[Progress]:
    """Run the stages in order and then the recipe's exports, under the writer's lock. Returns each one's totals.

    Of the `cores` that `schedule` uses on this machine, those that fall idle give the exports a head start.
    """

    def notify(progress: Progress) -> None:
        exporter.follow(progress.stage, progress.total - progress.done)
        if listener:
            listener(progress)

    if plan.prepare:
        plan.prepare(plan)
    with closing(Exporter(plan, cores)) as exporter:
        report = _run_stages(plan, schedule, notify)
        if count := len(plan.recipe.exports):
            start = time.perf_counter()
            notify(Progress("exports", 0, count, 0, 0.0))
            exporter.write()
            report.append(Progress("exports", count, count, 0, time.perf_counter() - start))
            notify(report[-1])
    return report


def run_locally(plan: Plan, workers: int, listener: ProgressListener | None) -> list[Progress]:
    """Run a plan on threads. During a bake's first stages, an idle thread prefaults the regions' memory."""
    crew, regions_started = Crew(workers), threading.Event()
    if workers > 1 and "regions" in plan.stages:
        cells = sum(task.window.width * task.window.depth for task in plan.stages["regions"].tasks[:workers])
        crew.submit(prefault_memory, BYTES_PER_CELL * cells, regions_started.is_set)

    def schedule(tasks: Sequence[Task]) -> Iterator[bool]:
        if tasks[0].stage == "regions":
            regions_started.set()
        for future in as_completed([crew.submit(run_task, plan, task) for task in tasks]):
            yield future.result()

    try:
        return run_plan(plan, schedule, listener, workers)
    finally:
        regions_started.set()
        crew.close()
