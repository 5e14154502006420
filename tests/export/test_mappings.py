import numpy as np
import pytest

from tests.export.scenes import palette_of, with_voxels
from worldbake import InputError, export
from worldbake_pipeline.export.destination import read_sidecar
from worldbake_pipeline.grids.window import Window

WINDOW = (32, 32, 32, 32)


@pytest.mark.parametrize("host", ["luanti", "minecraft"])
def test_only_a_block_that_occurs_needs_a_mapping(island_copy, tmp_path, host):
    blocks = np.zeros((64, 32, 32), np.uint8)
    blocks[50, 7, 20] = palette_of(island_copy).index("marble")
    world = with_voxels(island_copy, Window(*WINDOW), blocks, 0 * blocks)
    export(world, host, tmp_path / "beside", window=(32, 32, 20, 32))
    with pytest.raises(InputError, match=r"blocks\.marble: .* x=52, y=50, z=39"):
        export(world, host, tmp_path / "out", window=WINDOW)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["beside", "copy"]
    export(world, host, tmp_path / "out", window=WINDOW, mapping={"Marble": "mod:marble"})


def test_a_file_as_people_save_it_changes_only_what_it_names(island, tmp_path):
    (tmp_path / "windows.toml").write_bytes('[Blocks]\r\nStone = "mod:granite"\r\n'.encode("utf-16"))
    (tmp_path / "plain.yaml").write_text("blocks: {stone: 'mod:granite'}\n")
    mappings = (tmp_path / "windows.toml", tmp_path / "plain.yaml", {"stone": "mod:granite"}, None)
    *changed, usual = (
        read_sidecar(export(island, "luanti", tmp_path / "out", window=WINDOW, mapping=mapping))["files"]
        for mapping in mappings
    )
    assert changed[0] == changed[1] == changed[2] != usual


@pytest.mark.parametrize(
    ("host", "text", "problem"),
    [
        ("luanti", '[blocks]\nstone = "no colon"', r"mine\.toml: blocks\.stone: .*'no colon'"),
        ("luanti", '[block]\nstone = "a:b"', r"mine\.toml: block: unknown key"),
        ("luanti", 'game = "a\\nbackend = dummy"', r"mine\.toml: game: "),
        ("luanti", '[liquids]\n"a:b" = {flowing = "a:c", range = 9}', r"liquids\.a:b\.range: .*8"),
        ("minecraft", '[biomes]\nswamp = "minecraft:swamp"', r"mine\.toml: biomes\.swamp"),
        ("minecraft", "[blocks", r"mine\.toml: not valid TOML"),
    ],
)
def test_a_bad_file_is_named_with_its_field(island, tmp_path, host, text, problem):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(InputError, match=problem):
        export(island, host, tmp_path / "out", mapping=tmp_path / "mine.toml")
