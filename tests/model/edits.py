"""Random edits, of the kinds that players make. Most are near earlier ones, so that they meet."""

import numpy as np

from tests.model.invariants import NEVER_GROWS


def box(world, x, y, z, size, block):
    """An edit, moved to lie inside the world. With no block it removes sources."""
    tall, depth, width = world["blocks"].shape
    limits = zip("xyz", (x, y, z), size, (width, tall, depth), strict=True)
    corner = {axis: int(min(max(start, 0), limit - side)) for axis, start, side, limit in limits}
    return corner | {"size": list(size)} | ({"block": block} if block else {"remove_sources": True})


def _site(random, world, earlier):
    """Near an edit, on the regions' border, at the world's edge, or on land."""
    depth, width = world.ground.shape
    land_z, land_x = random.choice(np.argwhere(world.water < 0).tolist())
    sites = [(edit["x"], edit["z"]) for edit in random.choices(earlier, k=5)] if earlier else []
    x, z = random.choice([*sites, (255, depth // 2), (width, land_z), *[(land_x, land_z)] * 3])
    return min(max(x + random.randint(-2, 2), 0), width - 1), min(max(z + random.randint(-2, 2), 0), depth - 1)


def _nearest_tree(baked, world, x, z):
    trees = np.argwhere(np.array([False, *(bool(species["leaves"]) for species in world.species)])[world["plants"]])
    z, x = min(trees.tolist(), key=lambda at: abs(at[0] - z) + abs(at[1] - x), default=(z, x))
    return x, baked.ground[z, x] + 1, z


def _put_back(baked, world, x, z):
    """The edits that give some columns their baked voxels."""
    changed = np.argwhere(world["blocks"] != baked["blocks"]).tolist()
    near = sorted(changed, key=lambda at: abs(at[1] - z) + abs(at[2] - x))[:24]
    return [box(world, x, y, z, (1, 1, 1), baked.palette[baked["blocks"][y, z, x]]) for y, z, x in near]


def random_edits(random, baked, world, earlier):
    """A name, and the edits of one pass."""
    x, z = _site(random, world, earlier)
    y, size = max(world.ground[z, x], world.water[z, x]), [random.randint(1, 5) for _ in range(3)]
    solid = random.choice(["stone", "sand", "grass", "dirt", *NEVER_GROWS])
    tree_x, foot, tree_z = _nearest_tree(baked, world, x, z)
    choices = {
        "build": [box(world, x, y + random.randint(-1, 1), z, size, solid)],
        "fill": [box(world, x, world.ground[z, x], z, size, solid)],
        "dig": [box(world, x, world.ground[z, x] - size[1] + 2, z, size, "air")],
        "tunnel": [box(world, x, y - random.randint(4, 30), z, size, "air")],
        "shaft": [box(world, x, 0, z, (1, len(world["blocks"]), 1), "air")],
        "roof": [box(world, x - 2, y + random.randint(1, 6), z - 2, (6, 1, 5), solid)],
        "roof a tree": [box(world, tree_x - 2, foot + random.randint(8, 20), tree_z - 2, (5, 1, 5), solid)],
        "fell": [box(world, tree_x, foot + random.randint(0, 1), tree_z, (1, 3, 1), "air")],
        "clear": [box(world, tree_x - 3, foot + random.randint(0, 1), tree_z - 3, (7, 20, 7), "air")],
        "pour water": [box(world, x, y + random.randint(0, 3), z, (1, 1, 1), "water")],
        "pour molten rock": [box(world, x, y + random.randint(0, 3), z, (1, 1, 1), "molten")],
        "remove sources": [box(world, x - 3, y - 3, z - 3, (7, 8, 7), None)],
        "hut": [box(world, x, y + 1, z, (5, 4, 5), solid), box(world, x + 1, y + 1, z + 1, (3, 3, 3), "air")],
        "put back": _put_back(baked, world, x, z),
    }
    return random.choice([choice for choice in choices.items() if choice[1]])
