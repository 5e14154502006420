"""`check` on worlds that are broken on purpose, with their hashes updated so that only an invariant can fail."""

import numpy as np
import pytest
from scipy import ndimage

from tests.check.tampering import tampering
from tests.support import worldbake
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.store.reading.life import block_table
from worldbake_pipeline.voxels.columns import column_tops
from worldbake_pipeline.voxels.scale import world_scale


def lone_trees(world, ground):
    """Bool [z, x] of the trees that only one block holds up: no slope or other tree touches them."""
    table, blocks = block_table(world.manifest), world.read("blocks")[: ground.max() + 32]
    labels, _ = ndimage.label(np.isin(table.kinds, ("wood", "leaves", "plant"))[blocks])
    solid = table.terrain[blocks]
    supports = np.bincount(np.append(labels[1:][solid[:-1]], labels[:-1][solid[1:]]), minlength=labels.max() + 1)
    foot = ground[None].astype(np.intp) + 1
    is_wood = table.kinds[np.take_along_axis(blocks, foot, 0)[0]] == "wood"
    return is_wood & (supports[np.take_along_axis(labels, foot, 0)[0]] == 1) & (world.read("plants") > 0)


@pytest.fixture(scope="module")
def places(island):
    """For each kind of place, a cell and the y of its ground."""
    kind, meta = island.read("water_kind"), island.read("water_meta")
    ground = column_tops(world_scale(island.manifest), island.read("height"), island.read("water_surface"))[0]
    pools = (meta > 0) & (np.arange(len(meta))[:, None, None] < ground)
    deep_sea = (kind == 1) & (ground < island.sea_level)
    masks = {
        "dry": ndimage.binary_erosion(kind == 0, iterations=4)
        & (island.read("plants") + island.read("cave_mouth") == 0),
        "tree": lone_trees(island, ground),
        "pool": ndimage.binary_erosion(pools.any(axis=0)),
        "bank": (kind == 0) & ndimage.binary_dilation(kind == 3),
        "shore": (kind == 0) & (ground <= island.sea_level + 1) & ndimage.binary_dilation(deep_sea),
        "lake": ndimage.binary_erosion(kind == 2, iterations=2)
        & ((meta[ground.min() :] == 8).sum(axis=0) > 1)
        & ~pools.any(axis=0),
        "flow": (meta == 7).any(axis=0),
    }
    cells = {name: np.argwhere(mask)[-1] for name, mask in masks.items()}
    return {name: (int(x), int(ground[z, x]), int(z)) for name, (z, x) in cells.items()}


def add(name, amount):
    return lambda file, at, y, block: file[name].__setitem__(at, file[name][at] + amount)


def put_map(name, value):
    return lambda file, at, y, block: file[name].__setitem__(at, value)


def put_voxel(above, name, level):
    def change(file, at, y, block):
        file["blocks"][y + above, *at], file["water_meta"][y + above, *at] = block(name), level

    return change


def drain_flow(file, at, y, block):
    top = int(np.flatnonzero(file["water_meta"][:, *at] == 7)[-1])
    file["blocks"][top, *at] = file["water_meta"][top, *at] = 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("place", "change", "violation"),
    [
        ("dry", put_map("height", np.nan), "height is not a finite number"),
        ("bank", add("height", -30), "water stands above the dry ground beside it"),
        ("lake", add("water_surface", -0.01), "a lake has more than one level"),
        ("dry", put_map("water_kind", 3), "water_kind and water_surface disagree"),
        ("dry", put_map("normal", (0, 0, 0)), "normal does not follow height"),
        ("dry", put_map("splat", (1, 2, 3, 4)), "splat does not sum to 255"),
        ("dry", put_map("splat", (64, 64, 64, 63)), "splat does not follow height"),
        ("dry", put_voxel(0, "air", 0), "the voxel ground does not follow height"),
        ("dry", put_voxel(100, "stone", 0), "the voxel ground does not follow height"),
        ("dry", put_voxel(1, "water", 8), "water lies in a dry column"),
        ("lake", put_voxel(1, "air", 0), "a source floats"),
        ("lake", put_voxel(0, "grass", 0), "grass grows under water"),
        ("dry", put_voxel(60, "oak_leaves", 0), "a tree or a plant floats"),
        ("lake", put_voxel(-2, "air", 0), "a cave leaks: it is too near the water"),
        ("flow", drain_flow, "water is not at rest"),
    ],
)
def test_it_says_what_is_wrong_and_where(island_copy, places, place, change, violation):
    x, y, z = places[place]
    with tampering(island_copy, x, z) as file:
        change(file, (z % 256, x % 256), y, island_copy.palette.index)
    (line,) = (line for line in check_world(island_copy.path) if line.startswith(violation))
    assert f"x={x}," in line and f"z={z}" in line


@pytest.mark.parametrize(
    ("place", "violation"), [("tree", "a tree or a plant floats"), ("pool", "a cave leaks: its pool")]
)
def test_it_finds_a_tree_without_its_foot_and_a_pool_with_a_hole(island_copy, places, place, violation):
    x, y, z = places[place]
    with tampering(island_copy, x, z) as file:
        column = file["water_meta"][:, z % 256, x % 256]
        at = y + 1 if place == "tree" else int(np.flatnonzero(column)[0]), z % 256, x % 256
        file["blocks"][at] = file["water_meta"][at] = 0
    assert any(line.startswith(violation) for line in check_world(island_copy.path))


@pytest.mark.parametrize(("place", "is_sound"), [("dry", True), ("shore", False)])
def test_an_overhang_is_sound_unless_water_would_run_under_it(island_copy, places, place, is_sound):
    x, y, z = places[place]
    with tampering(island_copy, x, z) as file:
        file["blocks"][y - 3 : y - 1, z % 256, x % 256] = 0
    lines = list(check_world(island_copy.path))
    assert not lines if is_sound else any(line.startswith("a cave leaks") and f"x={x}," in line for line in lines)


@pytest.mark.parametrize("violation", ["rises downstream", "ends nowhere", "runs in a circle"])
def test_it_finds_a_broken_river(island, island_copy, violation):
    edges, surface = island.rivers["edges"], island.rivers["surface"]
    inland = int(
        np.argmax(
            surface[edges[:, 1]] * np.isin(edges[:, 0], edges[:, 1]) * (island.rivers["lake"][edges] < 0).all(axis=1)
        )
    )
    upper, lower = edges[inland]
    with tampering(island_copy) as file:
        if violation == "rises downstream":
            file["rivers/surface"][lower] = surface[upper] + 1
        elif violation == "ends nowhere":
            del file["rivers/edges"]
            file["rivers/edges"] = np.delete(edges, inland, axis=0)
        else:
            file["rivers/edges"][inland] = upper, edges[edges[:, 1] == upper][0, 0]
    assert any(line.startswith(f"a river {violation}: at x=") for line in check_world(island_copy.path))


@pytest.mark.slow
def test_the_command_names_a_damaged_file_and_fails(island, island_copy):
    assert worldbake("check", island.path).returncode == 0
    path = next(island_copy.path.glob("regions/*"))
    path.write_bytes(path.read_bytes()[:-1])
    result = worldbake("check", island_copy.path)
    assert result.returncode == 1
    assert f"{path.name}: the file is damaged" in result.stdout
