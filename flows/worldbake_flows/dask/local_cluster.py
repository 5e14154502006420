"""A bake's own Dask cluster: worker processes on loopback, with their scheduler in this process.

By default Dask wakes many times a second, to update its dashboard and to balance millisecond tasks. That would cost
the coordinator more CPU than scheduling does.
"""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

import dask
from distributed import LocalCluster, Scheduler

# The interval of heartbeats and housekeeping. A dead worker is still noticed at once, because its connection closes.
QUIET_SECONDS = 10
QUIET = {
    "distributed.admin.tick.interval": "2s",  # from 3 s, Dask reports its loop as stuck
    "distributed.admin.tick.cycle": f"{QUIET_SECONDS}s",
    "distributed.admin.system-monitor.interval": f"{QUIET_SECONDS}s",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.client.scheduler-info-interval": f"{QUIET_SECONDS}s",
    "distributed.scheduler.active-memory-manager.start": False,  # results are small, and are fetched at once
    "distributed.worker.profile.enabled": False,
    "distributed.worker.memory.monitor-interval": "1s",
}


def _lengthen_intervals(scheduler: Scheduler) -> None:
    """Dask has no settings for these. Each reply to a worker's heartbeat tells it when to send the next."""
    answer = scheduler.handlers["heartbeat_worker"]
    scheduler.handlers["heartbeat_worker"] = lambda **report: answer(**report) | {"heartbeat-interval": QUIET_SECONDS}
    for name in {"idle-timeout", "no-workers-timeout"} & scheduler.periodic_callbacks.keys():
        scheduler.periodic_callbacks[name].callback_time = 1000 * QUIET_SECONDS


@contextmanager
def local_cluster(workers: int) -> Iterator[str]:
    """Yields the scheduler's address."""
    with (
        dask.config.set(QUIET),
        tempfile.TemporaryDirectory() as scratch,
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            local_directory=scratch,
            silence_logs=logging.ERROR,
            scheduler_sync_interval=QUIET_SECONDS,
        ) as cluster,
    ):
        _lengthen_intervals(cluster.scheduler)
        yield cluster.scheduler_address
