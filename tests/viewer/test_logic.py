"""The viewer's rules, run in the browser with no service and nothing drawn."""

import numpy as np
import pytest

from tests.viewer.visiting import ascii_grid
from worldbake import fluids
from worldbake_pipeline.bake.loading.recipes import load_recipe

pytestmark = pytest.mark.slow

AIR, STONE, WATER, MOLTEN, SLAB = range(5)
CATALOGUE = fluids.make_catalogue({})
MOVEMENTS = {
    block: CATALOGUE.fluids[name].movement.model_dump() for block, name in ((WATER, "water"), (MOLTEN, "molten"))
}

MESH_A_CHANNEL = """async (levelsAlong) => {
  const { BOX_VOXELS, inBox } = await import("./voxels/layout.js");
  const { meshFluids } = await import("./voxels/fluids.js");
  const [blocks, levels] = [new Uint8Array(BOX_VOXELS).fill(1, 0, inBox(-1, 1, -1)), new Uint8Array(BOX_VOXELS)];
  levelsAlong.forEach((level, x) => ([blocks[inBox(x, 0, 5)], levels[inBox(x, 0, 5)]] = [2, level]));
  const [{ position, look }] = meshFluids(blocks, levels, null, 2);
  return [[...position], [...look]];
}"""


@pytest.mark.parametrize("levels", [[8, 8, 8, 8], [8, 7, 6, 5]])
def test_a_surface_follows_its_levels_and_its_texture_runs_with_the_current(modules, levels):
    position, look = modules.evaluate(MESH_A_CHANNEL, levels)
    (x, y, _), (_, v, flows, _) = np.reshape(position, (-1, 3)).T, np.reshape(look, (-1, 4)).T
    assert x.size == 4 * len(levels)  # a channel in stone shows nothing but its top
    assert y[x == 0] == pytest.approx(8 / 9)
    assert y[x == 3] == pytest.approx((levels[2] + levels[3]) / 18)
    assert flows.all() == flows.any() == (levels[-1] < 8)
    assert not flows.any() or v == pytest.approx(x)


MESH_A_COLUMN = """async () => {
  const { BOX_VOXELS, inBox } = await import("./voxels/layout.js");
  const { FALL, meshFluids } = await import("./voxels/fluids.js");
  const [blocks, levels] = [new Uint8Array(BOX_VOXELS), new Uint8Array(BOX_VOXELS)];
  for (const y of [3, 4, 5]) [blocks[inBox(5, y, 5)], levels[inBox(5, y, 5)]] = [2, 7];
  const [{ position, look }] = meshFluids(blocks, levels, null, 2);
  return [[...position], [...look], FALL];
}"""


def test_the_sides_of_a_fall_are_streaked_and_their_texture_runs_down(modules):
    position, look, fall = modules.evaluate(MESH_A_COLUMN)
    y, (_, v, motion, _) = np.reshape(position, (-1, 3))[:, 1], np.reshape(look, (-1, 4)).T
    upright = np.ptp(y.reshape(-1, 4), axis=1).repeat(4) > 0
    assert upright.sum() == 3 * 4 * 4 and np.array_equal(motion == fall, upright)
    assert v[upright] == pytest.approx(-y[upright])


MOVE = """async ({ scene, feet, seconds, east, rise, river, movements }) => {
  const { Body } = await import("./voxels/body.js");
  const voxel = ([x, y]) => {
    const block = scene[y]?.[x];
    return block === undefined ? null : { block, level: block === 2 || block === 3 ? 8 : 0 };
  };
  const boxes = { 1: [[0, 0, 0, 1, 1, 1]], 4: [[0, 0, 0, 1, 0.5, 1]] };
  const obstacles = (cell) => voxel(cell) && (boxes[voxel(cell).block] ?? []);
  const body = new Body({ voxel, obstacles, river: () => river }, movements, feet);
  const path = [];
  for (let frame = 0; frame < 4 * seconds; frame++) {
    body.advance(0.25, { level: [east, 0, 0], gaze: [east, 0, 0], rise });
    path.push(body.feet);
  }
  return path;
}"""


def move(modules, scene, feet, seconds, east=0, rise=0, river=None, movements=MOVEMENTS):
    """x and y of the feet at each quarter of a second. `scene` is blocks [y, x], the same at every z."""
    keys = {"scene": scene.tolist(), "feet": [*feet, 0.5], "seconds": seconds, "east": east, "rise": rise}
    movements = {str(block): movement for block, movement in movements.items()}
    return np.array(modules.evaluate(MOVE, keys | {"river": river, "movements": movements}))[:, :2].T


def floor(fluid=AIR):
    scene = np.zeros((100, 40), int)
    scene[0], scene[1:10] = STONE, fluid
    return scene


@pytest.mark.parametrize(("wall", "rise", "passes"), [(1, 0, False), (1, 1, True), (2, 1, False)])
def test_a_jump_clears_one_block_and_not_two(modules, wall, rise, passes):
    scene = floor()
    scene[1 : 1 + wall, 6] = STONE
    x, _ = move(modules, scene, (2, 1), 3, east=1, rise=rise)
    assert x[-1] > 8 if passes else x[-1] == pytest.approx(5.7, abs=0.001)


def test_a_walker_climbs_by_slabs_without_a_jump(modules):
    scene = floor()
    scene[1, 5], scene[1, 6:], scene[2, 8:] = SLAB, STONE, SLAB
    x, y = move(modules, scene, (2, 1), 3, east=1)
    assert x[-1] > 10 and y[-1] == pytest.approx(2.5, abs=0.001)


def test_the_fastest_fall_ends_on_a_thin_floor_and_what_is_unknown_is_a_wall(modules):
    scene = floor()
    scene[10] = STONE
    x, y = move(modules, scene, (37, 95), 4, east=1)
    assert (x[-1], y[-1]) == pytest.approx((39.7, 11), abs=0.001)


@pytest.mark.parametrize("fluid", [WATER, MOLTEN])
def test_a_swimmer_has_the_fluids_speed_drag_and_current(modules, fluid):
    movement = MOVEMENTS[fluid]
    x, _ = move(modules, floor(fluid), (5, 3), 4, east=1)
    assert x[-1] - x[-5] == pytest.approx(movement["swim_speed"], rel=0.01)
    x, _ = move(modules, floor(fluid), (5, 3), 4, river=[200, 128])
    drift = movement["current_strength"] * (4 - (1 - np.exp(-4 * movement["drag"])) / movement["drag"])
    assert x[-1] - 5 == pytest.approx(drift, rel=0.005)


def test_a_swimmer_floats_with_the_head_out_and_can_climb_a_bank(modules):
    scene = floor(WATER)
    scene[:11, 8:] = STONE
    _, y = move(modules, scene, (5, 6), 12)
    assert y[-1] + 1.62 > 9 + 8 / 9 > y[-1] + 1
    x, y = move(modules, scene, (5, y[-1]), 5, east=1, rise=1)
    assert x[-1] > 9 and y[-1] >= 11


LIGHT = """async ([chunks, optics]) => {
  const { lightChunk } = await import("./voxels/light.js");
  const table = (values) => Uint8Array.from({ length: 256 }, (_, block) => values[block] ?? 0);
  const blocks = chunks.map((text) => Uint8Array.from(text, Number));
  return lightChunk(blocks, [], { absorbs: table(optics.absorbs), emits: optics.emits.map(table) }).join();
}"""


def spread(levels, costs):
    """The plain way: every cell takes its brightest neighbour's level, less its cost, until nothing changes."""
    for _ in range(15):
        brightest = np.max([np.roll(levels, step, axis) for axis in range(3) for step in (-1, 1)], axis=0)
        levels = np.maximum(levels, brightest - np.maximum(costs, 1))
    return levels


def test_light_spreads_across_chunks_as_the_plain_rule_has_it(modules):
    random, absorbs = np.random.default_rng(5), np.array([0, 15, 2, 15], np.int8)
    emits = np.array([[0, 0, 0, level] for level in (15, 6, 1)], np.int8)
    blocks = random.choice(3, (24, 24, 24), p=[0.55, 0.35, 0.1]).repeat(4, 0).repeat(4, 1).repeat(4, 2)
    blocks[70:], blocks[tuple(random.integers(16, 70, (3, 12)))] = AIR, MOLTEN
    chunks = blocks.reshape(3, 32, 3, 32, 3, 32).transpose(0, 2, 4, 1, 3, 5).reshape(27, -1)
    texts = [(chunk + ord("0")).astype(np.uint8).tobytes().decode() for chunk in chunks]
    packed = modules.evaluate(LIGHT, [texts, {"absorbs": absorbs.tolist(), "emits": emits.tolist()}])
    packed = np.array(packed.split(","), int).reshape(34, 34, 34)
    direct = np.maximum(15 - np.cumsum(absorbs[blocks][::-1], axis=0)[::-1], 0).astype(np.int8)
    for band, start in enumerate([direct, *emits[:, blocks]]):
        expected = spread(start, absorbs[blocks])[31:65, 31:65, 31:65]
        assert expected.any() and np.array_equal(packed >> 4 * band & 15, expected)


PLAY = """async () => {
  const { Playback } = await import("./voxels/playback.js");
  const playback = new Playback();
  const frame = ([step, x, level]) => ({ step, cells: [[x, 0, 0, 2, level]] });
  const pass = (...frames) => [{ watch: "ticks", frames: frames.map(frame) }];
  playback.add(pass([0, 0, 8], [30, 1, 6], [60, 2, 4]), 0);
  const taken = [playback.take(0), playback.take(749), playback.take(750)];
  playback.add(pass([0, 2, 8]), 800);
  return [[...taken, playback.take(800), playback.take(1500)], playback.playing];
}"""


def test_frames_come_on_time_and_an_earlier_flow_does_not_undo_a_later_edit(modules):
    taken, playing = modules.evaluate(PLAY)
    assert [[(cell[0], cell[4]) for cell in cells] for cells in taken] == [[(0, 8)], [], [(1, 6)], [(2, 8)], []]
    assert not playing


AIM = """async ([row, edit]) => {
  const { aim } = await import("./voxels/aiming.js");
  const blocks = ["air", "rock", "fluid"].map((kind) => ({ kind, shape: "cube" }));
  const world = { life: { blocks: [...blocks, { kind: "plant", shape: "cross" }] } };
  const voxels = [...row].map((sign) => sign !== "?" && { block: ".#~v".indexOf(sign), level: 8 * (sign === "~") });
  const voxel = ([x]) => voxels[x] || null;
  return aim({ world, voxel }, [0.5, 0.5, 0.5], [1, 0, 0], edit)?.[0];
}"""


@pytest.mark.parametrize(
    ("row", "edit", "x"),
    [
        ("..v~#", {"remove_sources": True}, 3),
        ("..#~#", {"remove_sources": True}, None),
        ("..?~#", {"remove_sources": True}, None),
        ("...v#", {"block": "stone"}, 3),
        ("...v#", {"block": "water"}, 3),
        ("..~v#", {"block": "air"}, 3),
    ],
)
def test_no_tool_reaches_through_rock_and_what_is_placed_replaces_a_tuft(modules, row, edit, x):
    """In a row, . is air, # rock, ~ a source, v a tuft, and ? not loaded."""
    assert modules.evaluate(AIM, [row, edit]) == x


GET_CLEAR = """async ([rows, feet]) => {
  const { Body } = await import("./voxels/body.js");
  const voxel = ([x, y]) => ({ block: +(rows.at(-1 - y)?.[x] === "#"), level: 0 });
  const obstacles = (cell) => voxel(cell) && (voxel(cell).block === 1 ? [[0, 0, 0, 1, 1, 1]] : []);
  const body = new Body({ voxel, obstacles }, {}, [...feet, 0.5]);
  body.getClear();
  return body.feet.slice(0, 2);
}"""
HUT = ["#####", "#...#", "#...#", "#####"]


@pytest.mark.parametrize(
    ("rows", "feet", "cleared"),
    [
        (HUT, (1.1, 1), (1.3, 1)),  # a shoulder in the wall
        (HUT, (2.5, 1.3), (2.5, 1.2)),  # the crown in the roof
        (["#####", "#...#", "#.#.#", "#####"], (2.6, 1), (3.3, 1)),  # a block put on the feet
        (["#####", "#.#.#", "#...#", "#####"], (2.4, 1), (1.7, 1)),  # and on the head
        (["#####", ".....", ".....", "#####"], (2.5, 2.5), (2.5, 4)),  # the legs in a thin floor, over a cave
        (["#####", ".....", "#####", "#####"], (2.5, 1), (2.5, 1)),  # a crack with no room to stand
        (6 * ["#######"], (3.5, 2), (3.5, 6)),  # buried by new ground
    ],
)
def test_a_walker_gets_out_of_a_block_by_the_shortest_way_and_never_through_a_roof(modules, rows, feet, cleared):
    assert modules.evaluate(GET_CLEAR, [rows, feet]) == pytest.approx(cleared, abs=0.001)


BODY = """async ([recipe, start, changes]) => {
  const { BakeState } = await import("./bakes/state.js");
  const state = new BakeState({ name: "place", recipe, size: recipe.size, georeference: {} });
  state.startFrom(start);
  for (const change of Object.entries(changes)) state.set(...change);
  return state.body();
}"""


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    """The whole recipe of a world from a file of 128 × 96 samples, 30 m apart."""
    path = tmp_path_factory.mktemp("place") / "place.asc"
    path.write_text(ascii_grid(np.indices((96, 128)).sum(axis=0), 30))
    return load_recipe(path).model_dump(mode="json")


def as_baked(modules, recipe, changes, start=".own"):
    body = modules.evaluate(BODY, [recipe, start, changes])
    return load_recipe(body["recipe"], body["set"])


@pytest.mark.parametrize(
    "changes",
    [
        {"seed": "2"},
        {"size": "64"},
        {"cell_size": "60"},
        {"landscape.box": [0, 0, 960, 720]},
        {"landscape.box": [0, 0, 960, 720], "size": "64"},
        {"landscape.spacing": "10"},
        {"landscape.amplify": "4"},
    ],
)
def test_a_change_to_an_elevation_world_gives_what_it_would_on_the_file_itself(modules, place, changes):
    assert as_baked(modules, place, changes) == load_recipe(place["landscape"]["file"], changes)


def test_a_file_put_under_a_preset_or_a_generated_world_keeps_its_own_extent_and_shape(modules, place):
    alpine, file = load_recipe("alpine").model_dump(mode="json"), {"landscape.file": place["landscape"]["file"]}
    for start in ("alpine", ".own"):
        recipe = as_baked(modules, alpine, file, start)
        assert (recipe.size, recipe.cell_size, recipe.detail.noise, recipe.rivers.meander) == ((128, 96), 30, 0, 0)


def test_a_site_keeps_its_place_on_a_file_that_is_amplified(modules, place):
    drawn = place | {"features": [{"kind": "site", "at": [40, 30], "radius": 5}]}
    (site,) = as_baked(modules, drawn, {"landscape.amplify": "2"}).features
    assert (site.at, site.radius) == ((80, 60), 10)
