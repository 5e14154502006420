"""Programs written against a stored list keep working. No list is ever edited to make this pass."""

from pathlib import Path

import pytest

from tests.contract.comparing import breaks, parse
from tests.contract.interface import collect


@pytest.fixture(scope="module")
def today():
    return collect()


@pytest.mark.parametrize("path", sorted(Path(__file__).parent.glob("*.txt")), ids=lambda path: path.stem)
def test_nothing_public_has_gone(path, today):
    released = parse(path.read_text(encoding="utf-8"))
    assert {"worldbake.bake()", "$ worldbake bake ()", "environment", "POST /v1/bakes body", "recipe"} < set(released)
    found = breaks(released, today)
    assert not found, "\n".join(found)
