"""Updates of worlds that the real server has played."""

import numpy as np
import pytest

from tests.export.luanti_game import Game, vector
from tests.export.update.updates import ROUNDS, SEEDS, chunks, contents, dry_pit, sql, update
from tests.support import worldbake
from worldbake import InputError, bake, export
from worldbake_pipeline.export.common.sidecar import read_sidecar
from worldbake_pipeline.store.history.pruning import prune

pytestmark = pytest.mark.slow

SETTINGS = {"liquid_update": 0.01, "liquid_loop_max": 10**7, "max_block_generate_distance": 2}
MOD = """
moved = 0 -- over the game's own depths, and under the water that `settle` pours
minetest.register_on_liquid_transformed(function(positions)
    for _, position in ipairs(positions) do
        moved = moved + (position.y >= -112 and position.y < 500 and 1 or 0)
    end
end)
minetest.register_entity("play:sheep", {initial_properties = {physical = true}})
function fill(low, high, name)
    minetest.load_area(low, high)
    for z = low.z, high.z do for y = low.y, high.y do for x = low.x, high.x do
        minetest.set_node(vector.new(x, y, z), {name = name})
    end end end
end
function wrongly_lit(low, high)
    minetest.load_area(vector.subtract(low, 1), vector.add(high, 1))
    local before, wrong = VoxelManip(low, high):get_light_data(), 0
    minetest.fix_light(low, high)
    for index, light in ipairs(VoxelManip(low, high):get_light_data()) do
        wrong = wrong + (light ~= before[index] and 1 or 0)
    end
    return wrong
end
"""
NAMES = {}  # a number for each node, which every run of the server shares
GROUND = ("dirt", "stone", "sand", "gravel", "clay")


def full_name(name):
    return name if name == "air" else f"default:{name}"


def node(name):
    return NAMES.setdefault(full_name(name), len(NAMES))


def kinds(*words):
    return [number for name, number in NAMES.items() if any(word in name for word in words)]


class Played(Game):
    """Places are (x, y, z) with the world's x and z, and y from `LOW`. Boxes are [y, z, x] over the world."""

    LOW, HIGH = -32, 47

    def __init__(self, folder, size=(224, 192), **settings):
        super().__init__(folder, folder.with_name(f"{folder.name}-server"), {"play": MOD}, SETTINGS | settings)
        self.origin, self.size = read_sidecar(folder)["origin"], size
        self.corners = self.place(0, 0, size[1] - 1), self.place(size[0] - 1, self.HIGH - self.LOW, 0)

    def place(self, x, y, z):
        return int(self.origin["x"] + x), int(self.LOW + y), int(self.origin["z"] - z)

    def at(self, *place):
        return vector(self.place(*place))

    def box(self):
        ids, names = self.nodes(*self.corners)
        table = np.zeros(1 << 16, np.uint16)
        table[list(names.values())] = [NAMES.setdefault(name, len(NAMES)) for name in names]
        return table[ids[:, ::-1]]

    def fill(self, part, name):
        y, z, x = part
        corners = self.at(x.start, y.start, z.stop - 1), self.at(x.stop - 1, y.stop - 1, z.start)
        self.lua(f'fill({", ".join(corners)}, "{full_name(name)}")')

    def settle(self):
        """Wake every liquid, and wait until water poured afterwards in the sky has run. Returns how many moved."""
        sky = [(0, 1000, 0), (0, 1015, 0)]
        self.emerge(*sky)
        self.lua(f"""
            for _, at in ipairs(minetest.find_nodes_in_area({", ".join(map(vector, self.corners))}, "group:liquid")) do
                minetest.transforming_liquid_add(at)
            end
            fill(vector.new(-1, 992, -1), vector.new(1, 1015, 1), "default:glass")
            fill(vector.new(0, 993, 0), vector.new(0, 1014, 0), "air")
            minetest.set_node(vector.new(0, 1014, 0), {{name = "default:water_source"}})""")
        self.until('minetest.get_node(vector.new(0, 993, 0)).name ~= "air"')
        return self.lua("return moved")

    def wrongly_lit(self):
        return self.lua(f"return wrongly_lit({', '.join(map(vector, self.corners))})")


def ground(box):
    return len(box) - 1 - np.isin(box[::-1], kinds(*GROUND)).argmax(axis=0)


def box_of(folder, **options):
    with Played(folder, **options) as game:
        return game.box()


@pytest.fixture(scope="module")
def moved_road(valley, tmp_path_factory):
    """The second revision, as a new export has it."""
    return box_of(export(valley, "luanti", tmp_path_factory.mktemp("fresh") / "world", revision=2))


def test_a_house_a_tower_and_a_tunnel_stay_when_a_road_is_moved(valley, moved_road, tmp_path):
    out = export(valley, "luanti", tmp_path / "world", revision=1)
    with Played(out) as game:
        tops = ground(unplayed := game.box())
        floor, foot, depth = tops[104, 130] + 1, tops[72, 130] + 1, tops[90:120, 110:112].min() - 8
        house, tower = np.s_[floor : floor + 5, 101:108, 127:134], np.s_[foot : foot + 12, 70:73, 129:132]
        tunnel = np.s_[depth : depth + 3, 90:120, 110:112]
        game.fill(house, "wood")
        game.fill(np.s_[floor + 1 : floor + 4, 102:107, 128:133], "air")
        game.fill(np.s_[floor + 2 : floor + 3, 101:102, 129:132], "glass")
        game.fill(tower, "stone")
        game.fill(tunnel, "air")
        chest, sign, pen = game.at(129, floor + 1, 103), game.at(131, floor + 2, 106), game.at(131, floor + 1, 104)
        game.join()
        game.lua(f"""
            minetest.set_node({chest}, {{name = "default:chest", param2 = 2}})
            local inventory = minetest.get_inventory({{type = "node", pos = {chest}}})
            for slot = 1, 32 do inventory:set_stack("main", slot, "default:mese " .. slot) end
            minetest.set_node({sign}, {{name = "default:sign_wall_wood", param2 = 5}})
            minetest.get_meta({sign}):set_string("text", "Home\\nEndInventory\\n🏠")
            minetest.set_node({game.at(130, floor + 1, 105)}, {{name = "default:torch", param2 = 1}})
            minetest.set_node({game.at(126, floor + 4, 104)}, {{name = "default:meselamp"}})
            minetest.add_entity({pen}, "play:sheep")
            player:set_pos({game.at(130, floor + 1, 104)})""")
        before = game.box()
        refused = worldbake("export", valley.path, "--format", "luanti", "--out", out, "--update", "--revision", 2)
        assert refused.returncode and "a running game has" in refused.stderr

    saved = contents(out)
    planned = update(valley, "luanti", out, revision=2, dry_run=True)
    assert contents(out) == saved
    report = update(valley, "luanti", out, revision=2)
    assert report.model_copy(update={"dry_run": True, "backup": None}) == planned and report.changed
    assert report.builds[0].conflicts and sum(build.dug for build in report.builds) >= 100
    assert all(
        low <= at <= high
        for low, at, high in zip(report.builds[0].low, game.place(130, floor, 104), report.builds[0].high, strict=True)
    )
    assert update(valley, "luanti", out, revision=2).backup is None

    with Played(out) as game:
        after = game.box()
        assert all((after[part] == before[part]).all() for part in (house, tower, tunnel))
        assert game.settle() == 0 and game.wrongly_lit() == 0
        stacks = game.lua(f"""
            local stacks = minetest.get_inventory({{type = "node", pos = {chest}}}):get_list("main")
            for slot, stack in ipairs(stacks) do stacks[slot] = stack:to_string() end
            return {{stacks, minetest.get_meta({sign}):get("text"), minetest.get_node({chest}).param2}}""")
        assert stacks == [["default:mese", *(f"default:mese {n}" for n in range(2, 33))], "Home\nEndInventory\n🏠", 2]
        game.lua(f"minetest.forceload_block({pen}, true)")
        game.until(f"#minetest.get_objects_inside_radius({pen}, 2) == 1", 30)
    wild = np.s_[:, :, :100]
    assert (ground(unplayed[wild]) != ground(after[wild])).sum() > 100
    assert (ground(after[wild]) == ground(moved_road[wild])).all()
    road = (moved_road == node("gravel")) & (unplayed != node("gravel"))
    assert road[wild].sum() > 100 and (after[wild][road[wild]] == node("gravel")).all()


def test_what_the_game_does_by_itself_is_not_building(valley, moved_road, tmp_path):
    out = export(valley, "luanti", tmp_path / "world", revision=1)
    with Played(out) as game:
        before = game.box()
        game.lua(f"""
            local low, high = {", ".join(map(vector, game.corners))}
            for _, abm in ipairs(minetest.registered_abms) do
                for index, at in ipairs(minetest.find_nodes_in_area(low, high, abm.nodenames)) do
                    if index % 3 == 0 and (not abm.neighbors or minetest.find_node_near(at, 1, abm.neighbors)) then
                        abm.action(at, minetest.get_node(at), 0, 0)
                    end
                end
            end""")
        assert (game.box() != before).sum() > 20
    assert update(valley, "luanti", out, revision=2).builds == []
    assert (ground(box_of(out)) == ground(moved_road)).all()


def build_at_random(game, random):
    """Returns where the nodes are now more than a felled tree or a flow."""
    box = game.box()
    tops, before = ground(box), box.copy()
    for z, x in random.choice(np.argwhere(tops[:-8, :-8] > 28), 10):
        y, (tall, deep, wide) = tops[z, x] + random.integers(-10, 4), random.integers(1, 8, 3)
        name = random.choice(["stone", "wood", "glass", "air", "air", "chest", "tree", "meselamp"])
        game.fill(np.s_[y : min(y + tall, len(box)), z : z + deep, x : x + wide], str(name))
    while game.settle():
        game.lua("moved = 0")
    box = game.box()
    loose = np.isin(box, [node("air"), *kinds("flowing", "source")])
    return box, (box != before) & (~loose | np.isin(before, kinds(*GROUND)))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_builds_outlast_random_changes(valley, tmp_path, seed):
    random = np.random.default_rng(seed)
    first, *later = np.roll([1, 3, 2], seed)[: 1 + ROUNDS].tolist()
    out, made = export(valley, "luanti", tmp_path / "world", revision=first), False
    with Played(out) as game:
        before, made = build_at_random(game, random)
    for revision in later:
        report = update(valley, "luanti", out, revision=revision)
        with Played(out) as game:
            after = game.box()
            assert report.changed and made.sum() > 100 and (after[made] == before[made]).all()
            assert game.settle() == 0 and game.wrongly_lit() == 0
            if revision != later[-1]:
                before, more = build_at_random(game, random)
                made = more | (made & (before == after))


def test_a_reset_restores_the_wilderness_and_an_update_what_was_deleted(valley, moved_road, tmp_path):
    out, tops = export(valley, "luanti", tmp_path / "world", revision=2), ground(moved_road)
    floor = tops[104, 150] + 1
    hut, cellar = np.s_[floor : floor + 3, 103:106, 149:152], np.s_[floor - 4 : floor - 1, 103:106, 149:152]
    shed, pit = np.s_[60:62, 66:68, 98:100], dry_pit(np.isin(moved_road, kinds("water")))
    with Played(out) as game:
        game.fill(pit, "air")
        game.fill(hut, "wood")
        game.fill(cellar, "air")
        game.lua(f"minetest.delete_area({game.at(96, 32, 64)}, {game.at(111, 63, 127)})")
        game.fill(shed, "brick")
        while game.settle():
            game.lua("moved = 0")
        played = game.box()
    deleted = np.s_[32:64, 96:128, 96:112]
    assert (played[deleted] != moved_road[deleted]).sum() > 100
    update(valley, "luanti", out, revision=2)
    assert ((after := box_of(out))[deleted] == moved_road[deleted]).all()
    assert (after[pit] == played[pit]).all() and (played[pit] != moved_road[pit]).sum() > 500
    update(valley, "luanti", out, revision=2, reset=True)
    with Played(out) as game:
        after = game.box()
        assert game.settle() == 0 and game.wrongly_lit() == 0
    assert all((after[part] == played[part]).all() for part in (hut, cellar, shed))
    assert (after[:, 96:, :130] == moved_road[:, 96:, :130]).all()


@pytest.mark.parametrize("endless", [False, True])
def test_a_window_grows_in_place(valley, moved_road, tmp_path, endless):
    out = export(valley, "luanti", tmp_path / "world", revision=2, window=(8, 70, 60, 60), endless=endless)
    floor = ground(moved_road)[90, 66] + 1
    hut, beyond = np.s_[floor : floor + 3, 89:92, 65:68], np.s_[30:70, 20:23, 200:203]
    with Played(out) as game:
        game.fill(hut, "wood")
        game.emerge(game.place(200, 30, 22), game.place(202, 69, 20))
        game.fill(beyond, "stone")
    report = update(valley, "luanti", out, revision=2)
    assert report.added and bool(report.left_to_game) == endless
    with Played(out) as game:
        after = game.box()
        assert endless or game.settle() == 0
    assert (after[hut] == node("wood")).all() and (after[beyond] == node("stone")).all()
    same = ground(after) == ground(moved_road)
    same[hut[1:]] = True  # it may be dug into a slope
    if endless:  # the skirt beside the hut stays, and the new ground slopes to it
        same[89 - 15 : 92 + 15, 68 : 68 + 15] = True
    assert same[np.s_[:, :130] if endless else np.s_[50:]].all() and not np.isin(after, kinds("edge")).any()


def test_a_world_of_the_first_release_is_updated_and_gets_the_games_depths(first_release):
    out, world, size = first_release / "luanti", first_release / "world", (96, 80)
    with Played(out, size) as game:
        game.emerge(game.place(0, -60, 79), game.place(95, 130, 0))
        floor = ground(game.box())[40, 48] + 1
        game.fill(tower := np.s_[floor : floor + 9, 39:42, 47:50], "stone")
        game.fill(tunnel := np.s_[10:13, 20:50, 40:42], "air")
        game.lua(f'minetest.set_node({game.at(48, 125, 40)}, {{name = "default:stone"}})')
    with pytest.raises(InputError, match="does not look like revision 1"):
        update(bake("island", first_release / "other", overrides={"seed": 5, "size": size}), "luanti", out)
    with bake("island", world, overrides={"seed": 4, "size": size}) as rebaked:
        report = update(rebaked, "luanti", out)
        assert [build.built for build in report.builds] == [81] and report.builds[0].dug <= 180 and report.removed
        prune(world, keep=1)
        assert update(rebaked, "luanti", out).changed == 0
        fresh = box_of(export(rebaked, "luanti", first_release / "fresh"), size=size)
    with Played(out, size) as game:
        after = game.box()
        game.emerge(game.place(-40, -100, 120), game.place(130, 130, -40))
        assert (game.box() == after).all() and game.settle() == 0
        above, below = (game.lua(f"return minetest.get_node({game.at(48, y, 40)}).name") for y in (125, -20))
        assert above == below == "default:stone"
        assert game.lua(f"return minetest.get_node({game.at(-30, 33, 40)}).name") == "default:water_source"
        assert (
            game.lua(
                f"return #minetest.find_nodes_in_area({game.at(0, -90, 79)}, {game.at(95, -82, 0)}, 'default:stone')"
            )
            > 30000
        )
    assert (after[tower] == node("stone")).all() and not np.isin(after[tunnel], kinds(*GROUND)).any()
    assert (after[:, :, :16] == fresh[:, :, :16]).all() and (after[:, :, 76:] == fresh[:, :, 76:]).all()


def test_an_unplayed_endless_world_of_the_first_release_has_no_builds(first_release):
    report = update(first_release / "world", "luanti", first_release / "luanti-endless")
    assert report.added and not report.builds and read_sidecar(first_release / "luanti-endless")["base"]["endless"]


def test_a_map_with_a_column_for_each_axis_gives_the_same(valley, tmp_path):
    old, new = (export(valley, "luanti", tmp_path / name, revision=1) for name in ("pos", "xyz"))
    axes = ", ".join(f"((pos + 0x800800800) >> {shift} & 4095) - 2048" for shift in (0, 12, 24))
    for statement in (
        "ALTER TABLE blocks RENAME TO old",
        "CREATE TABLE blocks (x INTEGER, y INTEGER, z INTEGER, data BLOB NOT NULL, PRIMARY KEY (x, z, y))",
        f"INSERT INTO blocks SELECT {axes}, data FROM old",
        "DROP TABLE old",
        "PRAGMA journal_mode = WAL",
    ):
        sql(new / "map.sqlite", statement)
    assert update(valley, "luanti", old, revision=2).changed == update(valley, "luanti", new, revision=2).changed > 0
    assert dict(sql(new / "map.sqlite", "SELECT (z << 24) + (y << 12) + x, data FROM blocks")) == chunks(old)
