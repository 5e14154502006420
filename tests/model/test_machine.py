"""Random histories of a world agree with the model. docs/development.md has the long form."""

import pytest

from tests.model.machine import run

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("seed", range(2))
def test_a_random_history_agrees_with_the_model(tmp_path, seed):
    run(tmp_path / "world", seed)
