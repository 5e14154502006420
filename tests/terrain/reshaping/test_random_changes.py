"""Nothing beyond a local change's reach moves, `check` passes, and the rebake equals a fresh bake."""

import pytest

from tests.terrain.reshaping.random_changes import is_sound, try_seed


@pytest.mark.parametrize(("seed", "changes"), [(1, ("bend", "peak")), (14, ("plateau",))], ids=["refined", "towns"])
def test_changes_on_top_of_each_other_stay_within_their_reach(seed, changes, tmp_path):
    outcomes = dict(try_seed(seed, tmp_path, changes))
    applied = {change: outcome for change, outcome in outcomes.items() if not isinstance(outcome, str)}
    assert len(applied) >= max(len(changes) - 1, 1), outcomes  # a random one may be impossible
    assert all(map(is_sound, applied.values())), outcomes
