"""Every name in documented.txt still exists. Removing one from the list needs an upgrade step in CHANGELOG.md."""

from pathlib import Path

from tests.contract.comparing import breaks, parse
from tests.contract.interface import collect


def test_no_documented_name_is_gone():
    documented = parse(Path(__file__).with_name("documented.txt").read_text(encoding="utf-8"))
    assert {"worldbake.bake()", "$ worldbake bake ()", "environment", "POST /v1/bakes body", "recipe"} < set(documented)
    found = breaks(documented, collect())
    assert not found, "\n".join(found)
