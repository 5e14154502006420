"""A live world is as good a citizen of the game as an exported one."""

import numpy as np
import pytest

from tests.export.luanti.live.game import LiveGame
from tests.export.luanti.live.scene import TOKEN
from tests.export.luanti.test_in_game import MODS, named, position
from worldbake import export

pytestmark = pytest.mark.slow

ROCK = (-32, -112, -32), (47, 47, 47)


def test_other_mods_ores_are_the_exports_and_the_edge_holds(service, world, tmp_path):
    with LiveGame(export(world, "luanti", tmp_path / "plain"), MODS) as game:
        game.emerge(*ROCK)
        expected = named(game.nodes(*ROCK), "gems:anywhere", "gems:deep")
    live = export(world, "luanti", tmp_path / "live", live=service.url)
    with LiveGame(live, MODS, **{"worldbake.token": TOKEN}) as game:
        game.emerge(*ROCK)
        game.catch_up(world)
        game.emerge(*ROCK)
        assert np.array_equal(named(game.nodes(*ROCK), "gems:anywhere", "gems:deep"), expected)
        game.join()
        game.lua("player:set_pos(vector.new(300, 60, 0))")
        game.until("player:get_pos().x < 256", 60)
        assert abs(position(game)[2]) < 192
    assert expected.sum() > 3000
