"""Programs written against the release c01c866 keep working. Its list is never edited to make this pass."""

from pathlib import Path

from tests.contract.comparing import breaks, parse
from tests.contract.interface import collect


def test_nothing_public_has_gone():
    released = parse(Path(__file__).with_name("c01c866.txt").read_text(encoding="utf-8"))
    assert {"worldbake.bake()", "$ worldbake bake ()", "environment", "POST /v1/bakes body", "recipe"} < set(released)
    found = breaks(released, collect())
    assert not found, "\n".join(found)
