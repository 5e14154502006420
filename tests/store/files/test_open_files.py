"""Windows's refusal to touch an open file, simulated on any system. tests/windows/ has the real one."""

import threading
from pathlib import Path

import pytest

from worldbake import StoreError, bake, open_world
from worldbake_flows.jobs.errors import ConflictError
from worldbake_flows.jobs.store import JobStore
from worldbake_flows.jobs.worlds import delete_world
from worldbake_flows.settings import load_settings
from worldbake_pipeline.base import open_files
from worldbake_pipeline.store import files
from worldbake_pipeline.store.history.pruning import prune
from worldbake_pipeline.store.writer import open_for_writing

pytestmark = pytest.mark.slow

TINY = {"size": 32, "voxels.bare": True}


@pytest.fixture
def opened(monkeypatch):
    """A set of the files that count as open."""
    held = set()

    def refusing(real):
        def method(*paths, **options):
            if any(file.is_relative_to(path) for file in held.copy() for path in paths):
                raise PermissionError(13, "Access is denied")
            return real(*paths, **options)

        return method

    for name in ("replace", "rename", "unlink"):
        monkeypatch.setattr(Path, name, refusing(getattr(Path, name)))
    monkeypatch.setattr(open_files, "OPEN_FILES_BLOCK", True)
    monkeypatch.setattr(open_files, "RETRY_SECONDS", 0.1)
    return held


def test_a_write_waits_for_a_reader_and_loses_nothing_if_that_stays(opened, tmp_path, monkeypatch):
    files.replace(path := tmp_path / "world.json", b"old")
    opened.add(path)
    files.replace(path, b"old")
    with pytest.raises(StoreError, match="Access is denied"):
        files.replace(path, b"new")
    assert [(left, left.read_bytes()) for left in tmp_path.iterdir()] == [(path, b"old")]
    monkeypatch.setattr(open_files, "RETRY_SECONDS", 60)
    threading.Timer(0.05, opened.clear).start()
    files.replace(path, b"new")
    assert path.read_bytes() == b"new"


def test_an_open_region_stays_until_the_next_pruning(opened, tmp_path):
    with bake("island", tmp_path, overrides=TINY) as world:
        opened.add(region := tmp_path / world.manifest.regions[0].file)
    bake("island", tmp_path, overrides=TINY | {"seed": 2}).close()
    with open_for_writing(tmp_path):
        assert prune(tmp_path, 1).revisions == [1] and region.exists()
        opened.clear()
        size = region.stat().st_size
        assert prune(tmp_path, 1) == ([], 1, size) and not region.exists()


def test_a_world_is_deleted_whole_or_not_at_all(opened, tmp_path):
    job_store = JobStore(load_settings(data=tmp_path))
    with bake("island", folder := tmp_path / "worlds" / "a", overrides=TINY) as world:
        opened.add(folder / world.manifest.regions[0].file)
    with pytest.raises(ConflictError, match="has a file of a open"):
        delete_world(job_store, "a")
    open_world(folder).close()
    delete_world(job_store, "a", close_files=opened.clear)
    assert not list(folder.parent.iterdir())
