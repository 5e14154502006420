import pytest

from worldbake._cli.settle import _assignment


@pytest.mark.parametrize(
    ("text", "block", "level"),
    [
        ("water", "water", None),
        (" water : 3", "water", "3"),
        ("mymod:acid", "mymod:acid", None),
        ("3d_mod:acid2:7", "3d_mod:acid2", "7"),
    ],
)
def test_a_level_is_told_from_a_namespace(text, block, level):
    edit = _assignment(f"1,2,3={text}")
    assert (edit["block"], edit["level"]) == (block, level)
