import numpy as np

from worldbake_pipeline.edits.boxes import Edit
from worldbake_pipeline.edits.builds import carry_builds


def carried(*edits):
    """Each edit's y and height, where the ground at x has risen by x − 3."""
    edits = [Edit(**{"z": 0, "block": "stone"} | keys) for keys in edits]
    columns = [np.arange(edit.x, edit.x + edit.size[0]) for edit in edits]
    return [(edit.y, edit.size[1]) for edit in carry_builds(edits, [np.stack([x, x - 3]) for x in columns], 64)]


def test_edits_that_touch_move_as_one_and_others_follow_their_own_ground():
    stairs = [{"x": 10 + step, "y": 20 + step} for step in range(5)]
    assert carried(*stairs, {"x": 16, "y": 24}, {"x": 10, "y": 30}) == [(y, 1) for y in (29, 30, 31, 32, 33, 37, 37)]


def test_a_tower_weighs_no_more_than_its_column():
    tower = [{"x": 10, "y": y} for y in range(21, 30)]
    assert carried({"x": 10, "y": 20, "size": (5, 1, 1)}, *tower)[:2] == [(29, 1), (30, 1)]


def test_removing_sources_joins_no_builds_and_still_covers_each():
    removal = {"x": 0, "y": 19, "size": (20, 3, 1), "block": None, "remove_sources": True}
    assert carried({"x": 1, "y": 20}, {"x": 10, "y": 20}, removal) == [(18, 1), (27, 1), (17, 12)]


def test_a_shaft_ends_at_the_bottom_of_the_world():
    assert carried({"x": 0, "y": 1, "size": (1, 30, 1), "block": "air"}) == [(0, 28)]
