"""The manual's examples run as they are printed."""

import pytest

from tests.support import examples
from worldbake import bake
from worldbake_pipeline.check.world import check_world

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("page", ["toolkit.md", "elevation.md"])
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = "\n".join(examples(page, "python"))
    assert script.count("assert ") >= 2
    exec(compile(script, page, "exec"), {})


def test_the_recipe_bakes(tmp_path):
    (tmp_path / "recipe.toml").write_text(examples("toolkit.md", "toml")[0])
    with bake(tmp_path / "recipe.toml", tmp_path / "world", overrides={"size": 200}) as world:
        assert check_world(world.path) == []
        assert 50 < world.read("height").max() < 66
