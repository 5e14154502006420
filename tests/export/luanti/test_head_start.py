"""An export that begins before its bake is published."""

import threading
import time

import pytest

from worldbake import bake, export
from worldbake_pipeline.export.common.sidecar import files_in
from worldbake_pipeline.export.luanti import tile_maker

pytestmark = pytest.mark.slow

# The molten rock clears its plants and flows only after the regions are finished.
KEYS = {"size": [768, 512], "region_size": 256, "fluids.springs": [{"fluid": "molten", "at": [560, 128]}]}
PARTLY_BAKED = {"size": [1280, 256], "area": [0, 0, 1024, 256]}


@pytest.fixture
def made(monkeypatch):
    """For each tile of a first round: its cells, whether its world was unpublished, and the count of all tiles."""
    found, make = [], tile_maker._make_tile

    def counted(terrain, task):
        result = make(terrain, task)
        if task.ring is None:
            found.append((task.tile, terrain.world.revision == 0, len(terrain.layout.tiles(tile_maker.TILE))))
        return result

    monkeypatch.setattr(tile_maker, "_make_tile", counted)
    return found


def waiting_for(made, then=lambda: None):
    """A listener that holds the bake after its regions, until every tile has been made."""

    def listen(progress):
        if (progress.stage, progress.done) == ("spring_clearance", 0):
            deadline = time.monotonic() + 120
            while not (made and len(made) == made[0][2]):
                assert time.monotonic() < deadline, "the head start left tiles unmade"
                time.sleep(0.01)
            then()

    return listen


def contents(folder):
    return {name: path.read_bytes() for name, path in files_in(folder).items()}


@pytest.mark.parametrize(("keys", "options"), [({}, {}), (PARTLY_BAKED, {"endless": True})])
def test_it_is_what_a_later_export_writes_though_the_bake_goes_on_to_change_the_land(tmp_path, made, keys, options):
    keys = KEYS | keys | {"exports": [{"format": "luanti", **options}]}
    with bake("island", tmp_path / "world", overrides=keys, workers=2, progress=waiting_for(made)) as world:
        early, again = ({tile for tile, is_early, _ in made if is_early == wanted} for wanted in (True, False))
        assert set() < again < early
        export(world, "luanti", tmp_path / "later", **options)
    assert contents(tmp_path / "world" / "exports" / "luanti") == contents(tmp_path / "later")


def test_an_interrupted_bake_leaves_nothing_of_it(tmp_path, made):
    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        keys = {"size": 64, "exports": "luanti"}
        bake("island", tmp_path, overrides=keys, workers=2, progress=waiting_for(made, interrupt))
    assert not (tmp_path / "exports").exists()
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("worldbake-export")]
