"""How a world's voxels must agree with the model, and its maps with its voxels. Nothing here is the engine's."""

import numpy as np
from scipy import ndimage

from tests.model.model import covered, edits_in, placed_blocks

CROWN = 7  # cells from a trunk that hold all of its tree
NEVER_GROWS = ("acacia_log", "acacia_leaves")  # in this climate, so these can only have been placed
ON_THE_WATER = {"floe": 0, "iceberg": 0, "floating": 1}  # by form: how far its foot is over the water's top block
NO_INSTANCES = ("tuft", "reed", "seaweed", "reef", *ON_THE_WATER)


def nowhere(wrong, what, **layers):
    """Fail with the first true cell of a mask, and the values that some layers have there."""
    if wrong.any():
        at = tuple(np.argwhere(wrong)[0].tolist())
        values = {name: layer[at].item() for name, layer in layers.items()}
        raise AssertionError(f"{what}: {wrong.sum()} cells, first at {'yzx'[-len(at) :]} {at}: {values}")


def highest(mask):
    return np.where(mask.any(axis=0), len(mask) - 1 - mask[::-1].argmax(axis=0), -1)


def at_height(voxels, y):
    return np.take_along_axis(voxels, y.clip(0, len(voxels) - 1)[None], axis=0)[0]


def check_voxels(state, baked, world, placed):
    """Each edit is there, and no other solid has changed. Fluids may fill what is open, and harden there."""
    blocks, kinds, edits = world["blocks"], np.array(world.kinds), edits_in(state.log + state.unlogged)
    flowed = world.has("fluid")
    if any(edit.get("block") == "molten" for edit in edits):
        flowed |= np.isin(world.palette, ("stone", "deepslate"))[blocks]
    is_open = np.isin(kinds, ("air", "fluid", "small"))[placed]
    nowhere((placed >= 0) & (blocks != placed) & ~(is_open & flowed), "an edit is lost", placed=placed, found=blocks)

    untouched, was_ground = ~covered(edits, blocks.shape), baked.has("ground", "ore")
    if state.has_weather:  # which changes one kind of ground to another, and grows and kills plants
        changed = (was_ground != world.has("ground", "ore")) & (was_ground | ~flowed)
    else:
        washed = baked.has("small", "fluid") & world.has("air")
        changed = (blocks != baked["blocks"]) & ~washed & ~(baked.has("air", "fluid", "small") & flowed)
    nowhere(untouched & changed, "a voxel has changed with no edit", baked=baked["blocks"], found=blocks)


def check_surface(state, baked, world, placed):
    blocks, y = world["blocks"], np.arange(len(world["blocks"]))[:, None, None]
    fluid, bulky = world["water_meta"] > 0, world.has("bulky")
    nowhere(fluid != world.has("fluid"), "water_meta disagrees with blocks", found=blocks)
    fluid = fluid | (bulky & (y == baked.water) & baked.in_water_body & (blocks == baked["blocks"]))  # ice is water
    under_bridge = highest(fluid & baked.in_water_body & (baked.ground < y) & (y <= baked.water))
    counts = (under_bridge < 0) | (y <= under_bridge)

    # A log put where a tree had the same log is that tree's. After weather, the model cannot say where trees were.
    maybe_built = bulky & ((placed >= 0) | covered(edits_in(state.unlogged), blocks.shape))
    if state.has_weather:
        built = bulky & np.isin(world.palette, NEVER_GROWS)[blocks]
    else:
        built = maybe_built = maybe_built & (blocks != baked["blocks"])
    terrain, ground = world.has("ground", "ore"), world.ground
    least = highest((terrain | built) & counts).clip(1)
    least = np.where((baked["cave_mouth"] > 0) & (least < baked.ground), baked.ground, least)
    right = (ground == least) | ((ground > least) & at_height(maybe_built & counts, ground))
    nowhere(~right, "height disagrees with the voxels", height=ground, voxels=least)

    wet = (top := highest(fluid & counts)) > ground
    in_body = wet & baked.in_water_body & (ground < baked.water) & (at_height(blocks, baked.water) > 0)
    kind, water = (
        np.where(in_body, baked["water_kind"], 4 * wet),
        np.where(in_body, baked.water, np.where(wet, top, -1)),
    )
    nowhere(world["water_kind"] != kind, "water_kind disagrees with the voxels", map=world["water_kind"], voxels=kind)
    nowhere(world.water != water, "water_surface disagrees with the voxels", map=world.water, voxels=water)


def _has_crown(world, species, x, y, z):
    """Whether any of a tree's leaves are joined to its foot."""
    west, north = max(x - CROWN, 0), max(z - CROWN, 0)
    near = world["blocks"][y:, north : z + CROWN + 1, west : x + CROWN + 1]
    leaves = near == world.palette.index(species["leaves"])
    if not leaves.any():
        return False
    parts, _ = ndimage.label(np.equal(world.kinds, "bulky")[near], np.ones((3, 3, 3)))
    return (parts[leaves] == parts[0, z - north, x - west]).any()


def check_plants(state, baked, world):
    plants, forms = world["plants"], ["", *(species["form"] for species in world.species)]
    lift = np.array([ON_THE_WATER.get(form, -1) for form in forms])[np.where(plants > 0, plants, baked["plants"])]
    foot_y = np.where(lift < 0, baked.ground + 1, baked.water + lift)
    foot, baked_foot = at_height(world["blocks"], foot_y), at_height(baked["blocks"], foot_y)
    edited = covered(edits_in(state.log + state.unlogged), world["blocks"].shape)
    kinds, foot_edited = np.array(world.kinds), at_height(edited, foot_y)
    wanted = np.array([0, *(world.palette.index(species["block"]) for species in world.species)])[plants]
    overgrown = (kinds[wanted] == "small") & (kinds[foot] == "bulky")
    overgrown &= ~foot_edited | (foot == baked_foot) | state.has_weather
    nowhere((plants > 0) & (foot != wanted) & ~overgrown, "a listed plant is gone", plants=plants, foot=foot)
    nowhere((plants == 0) & (kinds[foot] == "small") & ~foot_edited, "a small plant is not listed", foot=foot)

    near_edit = ndimage.maximum_filter(edited.any(axis=0), 2 * CROWN + 1)
    instances = set()
    for z, x in np.argwhere((plants > 0) & ~np.isin(forms, NO_INSTANCES)[plants]).tolist():
        species = world.species[plants[z, x] - 1]
        instances.add((x, float(baked["height"][z, x]), z, int(plants[z, x]) - 1))
        if species["leaves"] and near_edit[z, x]:
            assert _has_crown(world, species, x, baked.ground[z, x] + 1, z), f"a stump is listed at zx {z, x}"
    assert world.instances == instances, f"instances disagree with the voxels: {world.instances ^ instances}"

    if not state.has_weather:
        nowhere((plants > 0) & (plants != baked["plants"]), "a plant is new", plants=plants)
        harmed = ((world["blocks"] != baked["blocks"]) & baked.has("bulky")).any(axis=0)
        whole = ~ndimage.maximum_filter(harmed, 2 * CROWN + 1) & (foot == baked_foot)
        nowhere(whole & (plants != baked["plants"]), "a whole plant is not listed", baked=baked["plants"])


def check_growth(state, before, after):
    """Baked cells stay as they are. Only an edit can leave fluid to run on, or shading to mend."""
    edited = edits_in(state.log + state.unlogged)
    for name in ("sediment", "saturation", "puddles", "biome") if edited else before.layers:
        assert after.cropped(before.width).hashes[name] == before.hashes[name], f"growth has changed {name}"


def check_snapshot(state, baked, world):
    """`baked` is an unedited bake of the same recipe."""
    assert world.palette == baked.palette
    if state.hashes:
        differing = [name for name, value in state.hashes.items() if world.hashes[name] != value]
        assert not differing, f"these layers should be as they were: {differing}"
        return
    placed = placed_blocks(state, world)
    check_voxels(state, baked, world, placed)
    check_surface(state, baked, world, placed)
    check_plants(state, baked, world)
