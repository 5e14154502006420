"""Our land among the game's own, with other mods and a real client."""

import shutil

import numpy as np
import pytest

from tests.export.luanti_game import PLAYER, Game, vector
from worldbake import bake, export, grow
from worldbake_pipeline.export.common.sidecar import read_sidecar
from worldbake_pipeline.export.luanti.generator import rock_runs
from worldbake_pipeline.export.luanti.layout import chunk_start
from worldbake_pipeline.grids.window import Window

pytestmark = pytest.mark.slow

ORE = """
minetest.register_node(":gems:{name}", {{}})
minetest.register_ore({{ore_type = "scatter", ore = "gems:{name}", wherein = "default:stone",
    clust_scarcity = 512, clust_num_ores = 4, clust_size = 3, {more}}})
"""
GEMS = {"anywhere": "", "deep": "y_max = -10", "polar": 'biomes = {"icesheet"}'}
MODS = {"gems": "".join(ORE.format(name=name, more=more) for name, more in GEMS.items())}
GROUND = """
local ids = {}
for name, node in pairs(minetest.registered_nodes) do
    if node.walkable and node.drawtype == "normal" and not node.groups.tree then
        table.insert(ids, minetest.get_content_id(name))
    end
end
return ids
"""


class Land:
    """An export, and the host's corners of its window."""

    def __init__(self, world, folder, window=None, **options):
        self.folder = export(world, "luanti", folder, window=window, **options)
        sidecar = read_sidecar(self.folder)
        self.origin, self.spawn = (tuple(sidecar[key].values()) for key in ("origin", "spawn"))
        window, self.floor = Window(**sidecar["window"]), self.origin[1]
        self.west, _, self.north = self.place(window.x, 0, window.z)
        self.east, _, self.south = self.place(window.east - 1, 0, window.south - 1)

    def place(self, x, y, z):
        return self.origin[0] + x, self.origin[1] + y, self.origin[2] - z

    def box(self, low, high, margin=0):
        return (self.west - margin, low, self.south - margin), (self.east + margin, high, self.north + margin)


def around_spawn(world, side):
    x, _, z = world.spawn
    return Window(x - side // 2, z - side // 2, side, side).clipped(Window(0, 0, *world.size))


def named(found, *names):
    nodes, ids = found
    return np.isin(nodes, [ids[name] for name in names if name in ids])


def ground_of(game, low, high):
    """[z, x]: the y of the highest ground in a box."""
    solid = np.isin(game.nodes(low, high)[0], game.lua(GROUND))
    assert solid.any(axis=0).all()
    return high[1] - solid[::-1].argmax(axis=0)


def position(game):
    return tuple(round(value) for value in game.lua("local at = player:get_pos() return {at.x, at.y + 0.1, at.z}"))


@pytest.fixture(scope="module")
def land(island, tmp_path_factory):
    return Land(island, tmp_path_factory.mktemp("walled") / "world", around_spawn(island, 64))


@pytest.fixture(scope="module")
def game(land, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("game")
    settings = {"max_block_generate_distance": 1, "max_block_send_distance": 2}
    with Game(shutil.copytree(land.folder, scratch / "world"), scratch, MODS, settings) as game:
        game.join()
        game.started_at = position(game)
        game.emerge(*land.box(-192, 47))
        yield game


def test_a_player_starts_and_comes_back_at_the_worlds_spawn(island, land, game):
    assert game.started_at == land.spawn == land.place(*island.spawn)
    respawn = "for _, callback in ipairs(minetest.registered_on_respawnplayers) do callback(player) end"
    asked = "local at = player:get_pos() return {at.x, at.z}"
    x, y, z = land.spawn
    assert game.lua(f"player:set_pos({vector((x + 9, y + 30, z))}) {respawn} {asked}") == [x, z]
    bed = f"beds.spawn.{PLAYER} = {vector((x + 5, y + 9, z))}"
    assert game.lua(f"{bed} {respawn} beds.spawn.{PLAYER} = nil {asked}") == [x + 5, z]
    static = f'minetest.settings:set("static_spawnpoint", "{x}, {y + 9}, {z + 4}")'
    assert game.lua(f'{static} {respawn} minetest.settings:remove("static_spawnpoint") {asked}') == [x, z + 4]


def test_other_mods_ores_are_as_common_as_in_the_games_own_rock(land, game):
    def share(found):
        return named(found, "gems:anywhere").sum() / named(found, "default:stone").sum()

    ours, theirs = game.nodes(*land.box(land.floor, 47)), game.nodes(*land.box(-192, -113))
    assert share(ours) == pytest.approx(share(theirs), rel=0.25) and named(ours, "gems:anywhere").sum() > 300
    assert -13 < land.floor + np.nonzero(named(ours, "gems:deep"))[0].max() <= -10
    assert not named(ours, "gems:polar", "default:silver_sand").any()


def test_the_games_depths_go_on_under_the_floor_and_its_ores_keep_their_depths(land, game):
    found = game.nodes(*land.box(-192, 47))
    ceilings = game.lua("""
        local ceilings = {}
        for _, ore in pairs(minetest.registered_ores) do
            if ore.ore:find("^default:stone_with") and ore.y_min < 1000 then
                ceilings[ore.ore] = math.max(ceilings[ore.ore] or -31000, ore.y_max)
            end
        end
        return ceilings""")
    for ore, ceiling in ceilings.items():
        levels = np.nonzero(named(found, ore))[0] - 192
        assert (levels <= ceiling).all() and (ceiling < -192 or levels.max() > min(ceiling, -20) - 8), ore
    assert len(ceilings) == 7 and not named(found, "ignore", "default:obsidian").any()
    game.emerge(*(depths := land.box(-192, -113, margin=32)))  # wide enough for some, wherever the spawn is
    assert named(game.nodes(*depths), "air").sum() > 1000, "the game's caves"
    coal = named(found, "default:stone_with_coal").sum(axis=(1, 2))
    assert np.convolve(coal[: land.floor + 192], np.ones(8), "valid").all(), "no barren layer lies between"


def test_a_player_who_gets_over_the_wall_is_put_back(land, game):
    x, y, z = land.spawn
    for outside in ((land.east + 3, 60, z), (x, -20, land.south - 500)):
        game.lua(f"player:set_pos({vector(outside)})")
        game.until(f"worldbake.in_window(player:get_pos().x, player:get_pos().z) and player:get_pos().y > {y - 2}", 60)
    # Whatever else gets there lands in a sea that has a bed.
    column = (land.east + 90, -192, z), (land.east + 90, 47, z)
    game.emerge(*column)
    found = game.nodes(*column)
    assert named(found, "default:water_source")[80:194].all() and named(found, "air")[194:].all()
    assert named(found, "default:stone")[:80].any()


def test_deleteblocks_leaves_ground_and_spares_the_rest_of_the_mapchunk(land, game):
    x, _, z = (part // 16 * 16 for part in land.spawn)
    shaft, whole = ((x, -192, z), (x + 15, 47, z + 15)), land.box(-112, 47)
    ground, before = ground_of(game, *shaft), game.nodes(*whole)[0]
    game.lua(f'minetest.set_node({vector((x, 40, z))}, {{name = "default:chest"}})')
    corners = " ".join(str(corner).replace(" ", "") for corner in shaft)
    assert game.lua(f'return minetest.registered_chatcommands.deleteblocks.func("{PLAYER}", "{corners}")')
    game.emerge(*shaft)
    assert not named(game.nodes(*shaft), "ignore", "default:chest").any()
    assert np.abs(ground_of(game, *shaft) - ground).mean() < 1
    assert not named(game.nodes((x, -112, z), (x + 15, int(ground.min()) - 4, z + 15)), "air").any()
    changed = game.nodes(*whole)[0] != before
    changed[:, z - land.south :][:, :16, x - land.west :][..., :16] = False
    assert changed.sum() < 20, "grass may spread meanwhile"
    assert len((game.world / "worldbake-deleted.txt").read_text().splitlines()) == 10


def test_a_later_mods_ores_stay_out_of_walls_and_new_land_gets_its_own(island, tmp_path):
    land = Land(island, tmp_path / "world", window := around_spawn(island, 32))
    rock, (x, _, z) = land.box(land.floor, 47), land.spawn
    wall = (x - 15, 30, z), (x + 15, 46, z)

    def play(mods, code=""):
        with Game(land.folder, tmp_path, mods) as game:
            game.lua(f"minetest.load_area({vector(rock[0])}, {vector(rock[1])}) {code}")
            return game.nodes(*rock), game.nodes(*wall)

    build = f"""
        for x = {x - 15}, {x + 15} do
            for y = 30, 46 do minetest.set_node(vector.new(x, y, {z}), {{name = "default:stone"}}) end
        end"""
    first, _ = play(MODS, build)
    more = {"later": ORE.format(name="later", more="clust_scarcity = 27")}
    second, built = play(more)
    assert named(built, "default:stone").all() and named(second, "gems:later").sum() > 1000
    assert np.array_equal(named(first, "gems:anywhere"), named(second, "gems:anywhere"))
    Land(island, land.folder, window.grown(32).clipped(Window(0, 0, *island.size)), update=True)
    rock = land.box(land.floor, 47, margin=32)
    gems, had = named(play({})[0], "gems:anywhere"), named(first, "gems:anywhere")
    kept = gems[:, 32:-32, 32:-32]
    assert kept[had].all() and kept.sum() < 1.15 * had.sum() and gems.sum() > 5 * had.sum()
    rock = land.box(land.floor, 47)
    shutil.rmtree(land.folder / "worldmods" / "later")  # or the veins would be another random draw
    Land(island, land.folder, window, discard_changes=True)
    assert named(play({})[0], "gems:anywhere").sum() > 0.8 * named(first, "gems:anywhere").sum() > 50


def outermost(land, window):
    """The west, south, east and north of the columns that an endless export of a window writes."""
    west, _, north = land.place(window.x, 0, window.z)
    east, _, south = land.place(window.east - 1, 0, window.south - 1)
    return chunk_start(west - 80), chunk_start(south - 80), chunk_start(east + 80) + 79, chunk_start(north + 80) + 79


def among_hills_and_sea(world, land):
    """The driest window around which the game has both."""
    whole, wet = world.manifest.window, world.read("water_kind") > 0
    for window in sorted(whole.grown(-16).tiles(32), key=lambda window: -(~wet[window.within(whole)]).sum()):
        west, south, east, north = outermost(land, window)
        z, x = np.mgrid[south : north + 1, west : east + 1]
        ring = (x == west) | (x == east) | (z == south) | (z == north)
        theirs, _ = rock_runs(world.recipe["seed"], x[ring][::4].copy(), z[ring][::4].copy())
        if window.shape == (32, 32) and theirs.max() > 30 and theirs.min() < 0:
            return window
    pytest.fail("the game has no hills and sea around any window")


def test_an_endless_export_meets_the_games_land_with_no_cliff(island, land, tmp_path):
    land = Land(island, tmp_path / "world", window := among_hills_and_sea(island, land), endless=True)
    west, south, east, north = outermost(land, window)
    bare = {"mg_flags": "nocaves, nolight, nodungeons, nodecorations, noores"}
    with Game(land.folder, tmp_path, settings=bare) as game:

        def rows(first, last):
            low, high = (first[0], -32, first[1]), (last[0], 207, last[1])
            game.emerge(low, high)
            return ground_of(game, low, high)

        # Each has two rows of ours, and then two of the game's.
        sides = np.hstack(
            [
                rows((west, north - 1), (east, north + 2)),
                rows((west, south - 2), (east, south + 1))[::-1],
                rows((east - 1, south), (east + 2, north)).T,
                rows((west - 2, south), (west + 1, north)).T[::-1],
            ]
        )
        ours = ground_of(game, *land.box(-32, 127, margin=12))
    assert sides.max() > 30 and sides.min() < 0, "the game must have hills and sea here"
    _, across, theirs = np.abs(np.diff(sides, axis=0))
    assert across.mean() < 1.3 * theirs.mean() and (across > 3).sum() <= (theirs > 3).sum() + len(across) // 200
    for turned in (ours, ours[::-1], ours.T, ours.T[::-1]):
        steps = np.abs(np.diff(turned[:13, 12:-12], axis=0))
        assert steps[:-1].max() <= 2 and steps[-1].mean() < 1  # the last has our boulders and rivers' banks


def test_a_partly_baked_world_is_walled_around_what_is_baked(tmp_path):
    keys = {"size": 768, "region_size": 256}
    bake("island", tmp_path / "baked", overrides=keys, area=(256, 256, 1, 1), workers=1).close()
    with grow(tmp_path / "baked", (512, 512, 1, 1), workers=1) as world:
        land = Land(world, tmp_path / "world")
    assert land.origin == (-384, -45, 383), "what is baked does not move it"
    corner = land.place(496, 0, 527), land.place(527, 92, 496)  # where the two regions touch
    with Game(land.folder, tmp_path, settings={"liquid_update": 0.02}) as game:
        game.lua("moved = 0 minetest.register_on_liquid_transformed(function(all) moved = moved + #all end)")
        found = game.nodes(*corner)
        is_land = [
            game.lua("return worldbake.surface({0}, {2}) ~= nil".format(*land.place(x, 0, z)))
            for x, z in ((511, 511), (512, 511), (511, 512), (512, 512))
        ]
        game.lua("minetest.load_area({}, {})".format(*map(vector, land.box(-48, 127))))
        game.lua("minetest.after(0.5, function() rested = true end)")
        game.until('rawget(_G, "rested")')
        assert game.lua("return moved") == 0
    wall = named(found, "worldbake:edge", "worldbake:sea_edge")[1:, ::-1]
    expected = np.zeros((32, 32), bool)
    expected[:16, 16] = expected[16, :16] = expected[15, 16:] = expected[16:, 15] = True
    assert (wall == expected).all() and is_land == [True, False, False, True]
