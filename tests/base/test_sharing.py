import threading
from contextlib import closing

import pytest

from worldbake_pipeline.base.sharing import Crew, idle_cores, spread
from worldbake_pipeline.grids.bands import row_bands


def test_idle_cores_take_pieces_and_results_keep_their_order():
    meeting = threading.Barrier(4, timeout=60)  # which only four threads at once can pass

    def piece(number):
        meeting.wait()
        return spread(lambda other: number * other, range(3))

    with closing(Crew(4)) as crew:
        assert crew.submit(spread, piece, range(8)).result() == [[0, n, 2 * n] for n in range(8)]
    assert crew.busy == 0


def test_a_busy_crew_and_other_threads_share_nothing():
    def threads():
        return set(spread(lambda _: threading.get_ident(), range(50))), idle_cores(), row_bands((4096, 4096))

    with closing(Crew(2)) as crew:
        crew.submit((finished := threading.Event()).wait, 60)
        inside = crew.submit(threads).result()
        finished.set()
    for used, idle, bands in (inside, threads()):
        assert (len(used), idle, bands) == (1, 0, [slice(0, 4096)])


def test_a_helpers_failure_is_the_tasks():
    meeting = threading.Barrier(2, timeout=60)

    def piece(_):
        meeting.wait()
        if threading.current_thread().name.startswith("helper"):
            raise KeyError("a piece")

    with closing(Crew(2)) as crew, pytest.raises(KeyError, match="a piece"):
        crew.submit(spread, piece, range(2)).result()
