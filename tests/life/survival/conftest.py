import pytest

from worldbake import bake


@pytest.fixture(scope="session")
def survival(tmp_path_factory):
    """The preset at a small size, with its towns and structures. Tests must not change it."""
    folder = tmp_path_factory.mktemp("worlds") / "survival"
    with bake("survival", folder, overrides={"seed": 3, "size": 768}, workers=1) as world:
        yield world
