"""Block states, as an independent reader finds them."""

import functools
import shutil

import numpy as np
import pytest

from tests.export.showroom import FLOOR, NATIVE, NATIVE_CELLS, put, states_in
from tests.export.update.anvil_files import play, roots
from tests.export.update.updates import update
from worldbake import InputError, export, fluids
from worldbake_pipeline.export.common.sidecar import read_sidecar
from worldbake_pipeline.recipe.block_states import join_block, split_block


def reader(folder, chunks=None):
    """A function from our x, y and z to the block there, without its namespace."""
    chunks, rise = chunks or roots(folder), read_sidecar(folder)["origin"]["y"]

    @functools.cache
    def section(cx, cy, cz):
        states = next(one["block_states"] for one in chunks[cx, cz]["sections"] if one["Y"] == cy)
        texts = [join_block(one["Name"], dict(sorted(one.get("Properties", {}).items()))) for one in states["palette"]]
        bits = max((len(texts) - 1).bit_length(), 4)
        slots = (
            np.array(states.get("data", [0] * 256), np.int64)[:, None] >> np.arange(64 // bits) * bits & (1 << bits) - 1
        )
        return np.array(texts)[slots.reshape(-1)[:4096]].reshape(16, 16, 16)

    return lambda x, y, z: section(x // 16, (y + rise) // 16, z // 16)[(y + rise) % 16, z % 16, x % 16].removeprefix(
        "minecraft:"
    )


@pytest.fixture(scope="module")
def exported(showroom, tmp_path_factory):
    return export(showroom, "minecraft", tmp_path_factory.mktemp("minecraft") / "world")


def test_every_state_keeps_its_properties(showroom, exported):
    at, found = reader(exported), {}
    for cell, text in states_in(showroom).items():
        (name, ours), theirs = split_block(text), split_block(found.setdefault(text, at(*cell)))[1]
        turned = ours.keys() & {"facing", "half", "hinge", "open", "type", "shape", "part", "axis", "hanging", "eye"}
        if name not in ("vines", "kelp", "seagrass") and ours.get("axis") != "y" and ours.get("facing") != "up":
            assert {key: theirs.get(key) for key in turned} == {key: ours[key] for key in turned}, text
    assert found["stairs[material=pine,facing=east,half=top]"] == "spruce_stairs[facing=east,half=top]"
    assert (found["kelp[part=lower]"], found["seagrass[part=upper]"]) == ("kelp_plant", "tall_seagrass[half=upper]")
    assert found["vines[facing=north]"] == "vine[south=true]" and found["torch[facing=up]"] == "torch"
    assert found["crop[plant=potato,age=3]"] == "potatoes[age=3]" and found["pine_log[axis=y]"] == "spruce_log"


def test_fences_panes_and_walls_join_their_own_kind_and_solid_blocks(exported):
    at = reader(exported)

    def joined(x, z):
        sides = split_block(at(x, FLOOR + 1, z))[1].items()
        return "".join(side[0] for side, value in sides if value in ("true", "low"))

    assert [joined(x, 2) for x in (33, 34, 36, 37)] == ["ew", "ew", "w", ""]
    assert [joined(x, 4) for x in (33, 34, 35)] == ["ew", "ew", "w"]
    assert [joined(*cell) for cell in ((63, 2), (64, 2), (63, 3))] == ["es", "w", "n"]


def test_its_own_blocks_are_unchanged_and_another_games_have_stand_ins(exported):
    at = reader(exported)
    assert [at(*cell) for cell in NATIVE_CELLS] == [text[10:] for text in NATIVE[:300]] + ["birch_planks"] * 300


def test_a_users_entry_replaces_those_for_the_blocks_own_states(showroom, tmp_path):
    mapping = {"torch": "end_rod", "oak_stairs[half=top]": "cherry_stairs[facing={facing}]"}
    at = reader(export(showroom, "minecraft", tmp_path / "world", mapping=mapping))
    found = {text: at(*cell) for cell, text in states_in(showroom).items()}
    assert found["torch[facing=up]"] == found["torch[facing=east]"] == "end_rod"
    assert found["stairs[material=oak,facing=west,half=top]"] == "cherry_stairs[facing=west]"
    assert found["stairs[material=oak,facing=west,half=bottom]"] == "oak_stairs[facing=west,half=bottom]"
    for text, problem in (
        ("a[b={colour}]", "not one of its properties"),
        ("{facing:x}", r"\[words.x]"),
        ("{facing}!", "up!"),
    ):
        with pytest.raises(InputError, match=f"blocks.torch: .*{problem}"):
            export(showroom, "minecraft", tmp_path / "bad", mapping={"torch": text})


@pytest.mark.slow
def test_an_update_turns_a_block_in_a_played_chunk(showroom, exported, tmp_path):
    world, out = shutil.copytree(showroom.path, tmp_path / "copy"), shutil.copytree(exported, tmp_path / "played")
    cell = next(cell for cell, text in states_in(showroom).items() if text.startswith("chest"))
    play(out, [(np.s_[0:1, cell[2] : cell[2] + 1, cell[0] : cell[0] + 1], "glass")])
    fluids.edit(world, put({cell: "chest[facing=west]"}))
    update(world, "minecraft", out)
    at = reader(out)
    assert split_block(at(*cell))[1]["facing"] == "west" and at(*NATIVE_CELLS[299]) == NATIVE[299][10:]
