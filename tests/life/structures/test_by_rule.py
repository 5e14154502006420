"""Our own structures, and users' schematics by rule, in one small world that has every kind."""

import shutil
from collections import Counter

import numpy as np
import pytest
import scipy

from tests.check.tampering import tampering
from tests.life.structures.samples import SIZE, WRITTEN
from tests.support import assert_same_world
from worldbake import InputError, bake, grow, open_world
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.bake.planning import make_plan
from worldbake_pipeline.bake.stages.sources import open_sources
from worldbake_pipeline.bake.steps.evaluator import StepEvaluator
from worldbake_pipeline.base.bundled import bundled_table
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.structures.sites import SiteInputs
from worldbake_pipeline.life.structures.siting import Siting
from worldbake_pipeline.store.reading.life import block_table
from worldbake_pipeline.store.reading.structures import window_of
from worldbake_pipeline.terrain.hydrology.water_kinds import RIVER, SEA

pytestmark = pytest.mark.slow
OURS = list(bundled_table("structures"))


def keys(files):
    """With a drawn structure on the corner of four small regions."""
    rules = {
        "portal_room": {"near_spawn": [80, 200]},
        "pass_ruin": {"spacing": 210, "relief": 16},
        "mine": {"spacing": 160, "reach": 24, "rooms": [4, 8], "relief": 12},
        **{name: {"spacing": 100} for name in ("summit_ruin", "mill", "wreck")},
        "dungeon": {"spacing": 140},
        "hut": {"file": files / "version_2.schem", "spacing": 64, "relief": 8, "turns": [90, 180]},
        "post": {"file": files / "post.vox", "tree": True, "spacing": 20, "biomes": ["forest"]},
    }
    ridge = {"kind": "ridge", "path": [[230, 315], [400, 315]], "height": 55, "width": 240}
    saddle = {"kind": "pass", "at": [315, 315], "height": 38, "width": 70}
    inn = {"kind": "structure", "file": files / "structure.nbt", "at": [256, 512], "name": "inn"}
    return {"seed": 3, "size": 768, "sea_level": 70, "life.structures": rules, "features": [inn, ridge, saddle]}


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with bake(
        "island", tmp_path_factory.mktemp("rules") / "world", overrides=keys(WRITTEN) | {"region_size": 256}
    ) as world:
        yield world


def named(world, name):
    found = [one for one in world.structures() if one["name"] == name]
    assert found, f"this world has no {name}"
    return found


def texts(world, one, margin=0):
    """The text of each voxel of a structure's box, [y, z, x]."""
    palette, rows = block_table(world.manifest).palette, slice(one["y"], one["y"] + one["size"][1])
    blocks, states = (world.read(layer, *window_of(one).grown(margin))[rows] for layer in ("blocks", "block_state"))
    kinds, which = np.unique(blocks.astype(int) << 8 | states, return_inverse=True)
    return np.array([palette.text(kind >> 8, kind & 255) for kind in kinds.tolist()])[which]


def passable(world, window):
    return np.array([block.is_passable for block in block_table(world.manifest).blocks.values()])[
        world.read("blocks", *window)
    ]


def test_water_is_at_rest_and_everything_stands(world):
    assert check_world(world.path) == []


def test_other_regions_and_another_order_give_the_same_bits_from_the_world_alone(world, tmp_path):
    assert sum(len(list(window_of(one).tiles(256))) > 1 for one in world.structures() if one["name"] in OURS) >= 2
    files = shutil.copytree(WRITTEN, tmp_path / "files")
    bake("island", tmp_path / "world", overrides=keys(files) | {"region_size": 512}, area=(600, 600, 1, 1)).close()
    shutil.rmtree(files)
    shutil.rmtree(tmp_path / "world" / "bake-cache")
    grow(tmp_path / "world", (0, 0, 1, 1)).close()
    with grow(tmp_path / "world", "all") as grown:
        assert_same_world(world, grown)
        assert grown.structures() == world.structures()


def test_a_window_lists_each_that_touches_it_once(world):
    [inn], window = named(world, "inn"), Window(250, 500, 40, 300 - 32)
    assert inn | {"y": 0} == {
        "name": "inn",
        "x": 245,
        "y": 0,
        "z": 505,
        "size": list(SIZE),
        "turn": 0,
        "markers": [],
        "hanging": 1,
    }
    assert world.structures(*window) == [one for one in world.structures() if window_of(one).overlaps(window)]
    with pytest.raises(InputError, match="window"):
        world.structures(700, 0, 100, 1)


def test_check_fails_on_a_floating_house(world, tmp_path):
    [inn] = named(world, "inn")
    with open_world(shutil.copytree(world.path, tmp_path / "copy")) as copy:
        for part in window_of(inn).tiles(256):
            with tampering(copy, part.x, part.z) as file:
                cells = inn["y"], *part.within(part.snapped(256))
                file["blocks"][cells] = file["block_state"][cells] = 0
    assert any("a structure floats" in line and "(inn)" in line for line in check_world(tmp_path / "copy"))


@pytest.fixture(scope="module")
def alone(world):
    """A function from a built-in rule's name to all that it would place, if it were dense and had no rival."""
    plan = make_plan(load_recipe("island", keys(WRITTEN) | {"region_size": 256}), world.path)
    with open_sources(plan) as source:
        steps = StepEvaluator(plan.table, ["underground"], plan.recipe, plan.window, plan.window, source)
        land = SiteInputs(*(steps[name] if name == "underground" else source(name) for name in SiteInputs._fields))

        def placed(name):
            rules = load_recipe("island", {f"life.structures.{name}.spacing": 160}).life.structures
            found = Siting(3, rules, [], land).near(plan.window)
            assert found, f"this world has no site for a {name}"
            return [(one, lambda cells, one=one: land.survey(one.window.grown(cells))) for one in found]

        yield placed


def test_ruins_stand_on_summits_and_passes(alone):
    for _, around in alone("summit_ruin"):
        assert around(0).ground.max() >= np.percentile(around(20).ground, 95)
    for _, around in alone("pass_ruin"):  # around a saddle, the land rises and falls twice
        land, ring = around(28).ground, 28 * np.exp(2j * np.pi * np.arange(65) / 64)
        z, x = len(land) // 2, land.shape[1] // 2
        is_higher = land[z + ring.imag.astype(int), x + ring.real.astype(int)] > np.median(around(0).ground)
        assert np.count_nonzero(np.diff(is_higher)) >= 4


def test_wrecks_lie_off_coasts(alone):
    for _, around in alone("wreck"):
        assert (around(0).kind == SEA).all() and (around(180).kind != SEA).any()


def test_a_mill_dips_its_wheel_in_the_river_below_a_fall(tmp_path):
    z, x = np.mgrid[:160, :160]  # a valley that falls to the south, with a cliff across it
    np.save(tmp_path / "valley.npy", np.float32(30 - z / 50 - 8 * (z > 90) + abs(x - 80) / 12))
    land = {"landscape": {"file": tmp_path / "valley.npy"}, "rivers": {"catchment": 2000}, "voxels": {"height": 128}}
    with bake(
        land | {"spawn": [20, 20], "life": {"structures": {"mill": {"spacing": 160}}}}, tmp_path / "world"
    ) as world:
        [mill] = named(world, "mill")
        in_river = texts(world, mill)[0][world.read("water_kind", *window_of(mill)) == RIVER]
        assert 85 < mill["z"] < 105 and {"planks[material=pine]", "water"} <= set(in_river)
    assert check_world(tmp_path / "world") == []


def test_a_mine_has_ore_in_the_wall_of_its_shaft(world):
    for mine in named(world, "mine"):
        y, z, x = np.argwhere(np.char.startswith(found := texts(world, mine, 12), "ladder"))[0]
        west, east = (np.char.endswith(found[: y + 5, z - 4 : z + 5, at : at + 7], "_ore") for at in (x - 11, x + 5))
        assert west[max(y - 4, 0) :].sum() > 2 * east[max(y - 4, 0) :].sum() + 10


def test_a_schematic_is_scattered_on_dry_ground_in_its_turns(world):
    assert {hut["turn"] for hut in named(world, "hut")} == {90, 180}
    assert not any(world.read("water_kind", *window_of(hut)).any() for hut in named(world, "hut"))


def test_a_tree_stands_on_its_own_ground_in_its_biome_and_digs_nothing(world):
    biome, plants, height = map(world.read, ("biome", "plants", "height"))
    posts = named(world, "post")
    assert len(posts) > 20
    for post in posts:
        x, z = post["x"] + post["size"][0] // 2, post["z"] + post["size"][2] // 2
        ground = world.sea_level + round(float(height[z, x]) / world.block_height)
        assert (world.biomes[biome[z, x]], post["y"]) == ("forest", ground + 1)
    assert all((texts(world, post)[3] == "wool[colour=blue]").sum() == 2 for post in posts[::10])
    assert plants[biome == world.biomes.index("forest")].any()


@pytest.mark.parametrize("name", ["dungeon", "mine", "portal_room"])
def test_every_chest_is_reached_from_a_cave_or_the_sky(world, name):
    for one in named(world, name):
        window = window_of(one).grown(3).clipped(world.manifest.window)
        parts, _ = scipy.ndimage.label(passable(world, window))
        outside = parts.copy()
        outside[one["y"] : one["y"] + one["size"][1], *window_of(one).within(window)] = 0
        ways_in = set(np.unique(outside if name == "dungeon" else parts[-1]).tolist()) - {0}
        chests = [
            (mark["y"], mark["z"] - window.z, mark["x"] - window.x) for mark in one["markers"] if mark["kind"] == "loot"
        ]
        assert chests and all(parts[y + 1, z, x] in ways_in for y, z, x in chests), one


def test_the_portal_room_has_twelve_frames_that_face_inward(world):
    [room] = named(world, "portal_room")
    [(x, y, z)] = [
        (mark["x"] - room["x"], mark["y"] - room["y"], mark["z"] - room["z"])
        for mark in room["markers"]
        if mark["kind"] == "portal"
    ]
    ring = texts(world, room)[y, z - 2 : z + 3, x - 2 : x + 3]
    sides = {"south": ring[0], "north": ring[4], "east": ring[:, 0], "west": ring[:, 4]}
    for facing, side in sides.items():
        assert side[1:4].tolist() == [f"end_portal_frame[facing={facing},eye=false]"] * 3
    assert (ring[1:4, 1:4] == "air").all()
    assert np.hypot(room["x"] + x - world.spawn[0], room["z"] + z - world.spawn[2]) < 300


def test_no_two_are_alike(world):
    boxes = [texts(world, one).tobytes() for one in world.structures() if one["name"] in OURS]
    assert len(set(boxes)) == len(boxes) and len(Counter(tuple(one["size"]) for one in named(world, "dungeon"))) > 2


def test_only_survival_and_frontier_have_them_unless_asked():
    assert set(load_recipe("survival").life.structures) == set(load_recipe("frontier").life.structures) == set(OURS)
    assert "structures" not in load_recipe("island").model_dump()["life"]
    assert set(load_recipe("island", {"life.structures": "true"}).life.structures) == set(OURS)
    assert set(load_recipe("island", {"life.structures": True}).life.structures) == set(OURS)
    assert not load_recipe("survival", {"life.structures": False}).life.structures
    assert set(load_recipe("survival", {"life.structures.mine": "false"}).life.structures) == set(OURS) - {"mine"}


HUT = {"file": WRITTEN / "version_2.schem"}
START = {"name": "hut", "role": "start", "layers": "## ##\n## #?"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"life.structures.dungen": True}, "dungen needs a file.*Did you mean dungeon"),
        ({"life.structures.hut": HUT | {"biomes": ["forrest"]}}, "life.structures.hut: biomes: there is no forrest"),
        ({"life.structures.hut": HUT | {"foundation": "cobbelstone"}}, "hut: foundation: cobbelstone is not in"),
        ({"life.structures.hut": {"file": "absent.schem"}}, "hut: .*absent.schem: cannot be read"),
        ({"life.structures.hut": {"pieces": [START], "legend": "# planks"}}, "has the character '\\?'"),
        (
            {"life.structures.hut": {"pieces": [START], "legend": "# planks\n? stairs[side=up]"}},
            "legend: stairs has no",
        ),
        ({"life.structures.hut": {"pieces": [START | {"layers": "## #"}]}}, "the same width and depth"),
        (
            {"features": [HUT | {"kind": "structure", "at": [5, 50]}]},
            'structure "version_2" at .5, 50.: .*passes the map.s edge',
        ),
        ({"features": [HUT | {"kind": "structure", "at": [50, 50], "turn": 45}]}, "turn: .*0, 90, 180 or 270"),
    ],
)
def test_a_bad_key_is_refused_with_its_name(keys, message):
    with pytest.raises(InputError, match=message):
        load_recipe("island", keys)
