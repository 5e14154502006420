"""A placeholder model of each species, of about a hundred faces."""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.common.meshes.glb import Primitive, matte_material
from worldbake_pipeline.export.common.meshes.solids import flat_primitives, swept
from worldbake_pipeline.recipe.life_definitions import Species
from worldbake_pipeline.store.reading.life import world_life
from worldbake_pipeline.store.reading.world import World

# Profiles to revolve about the vertical, from the bottom up, as fractions of the species' radius and height.
Outline = tuple[tuple[float, float], ...]
CROWNS: dict[str, Outline] = {
    "broadleaf": ((0, 0.32), (0.75, 0.4), (1, 0.62), (0.68, 0.88), (0, 1)),
    "spindle": ((0, 0.28), (0.85, 0.4), (1, 0.6), (0.55, 0.87), (0, 1)),
    "weeping": ((0, 0.5), (1, 0.2), (0.95, 0.65), (0.55, 0.92), (0, 1)),
    "conifer": ((0, 0.2), (1, 0.16), (0.42, 0.45), (0.7, 0.43), (0.2, 0.72), (0.42, 0.7), (0, 1)),
    "pine": ((0, 0.56), (1, 0.62), (0.5, 0.8), (0.65, 0.82), (0, 1)),
    "umbrella": ((0, 0.7), (1, 0.84), (0.7, 0.96), (0, 1)),
    "emergent": ((0, 0.68), (1, 0.8), (0.75, 0.94), (0, 1)),
    "palm": ((0, 0.88), (1, 0.72), (0.55, 0.97), (0, 1)),
    "bush": ((0, -0.1), (0.85, 0.05), (1, 0.42), (0.62, 0.85), (0, 1)),
}
BODIES: dict[str, Outline] = {
    "boulder": ((0, -0.5), (0.9, -0.25), (1, 0.3), (0.62, 0.85), (0, 1)),
    "cactus": ((0, -0.2), (1, -0.2), (1, 0.88), (0, 1)),
}
TRUNK: Outline = ((0, -0.1), (1, -0.1), (0.55, 0.9), (0, 0.9))  # it reaches into the ground, for slopes
TRUNK_RADIUS = 0.035  # of the height
THINNEST = 0.4  # metres of radius
SIDES = 8
# The relative radius at each side, so that rotated copies look different. A palm has fronds.
UNEVEN, FRONDS = np.array([1, 0.86, 1.06, 0.92, 1.1, 0.84, 1.02, 0.94]), np.array([1.1, 0.35] * 4)


def _revolve(outline: Outline, radius: float, height: float, side_radii: Array = UNEVEN) -> Array:
    """Revolve an outline into [faces, 3, 3]."""
    angles, (radii, heights) = np.arange(SIDES) * 2 * np.pi / SIDES, np.array(outline).T
    spokes = radius * radii[:, None] * side_radii
    rings = np.dstack([spokes * np.cos(angles), np.outer(heights * height, np.ones(SIDES)), spokes * np.sin(angles)])
    return swept(rings)


def model_size(plant: Species) -> tuple[float, float]:
    """Its radius and height in metres, at scale 1. A species' blocks are taken as metres, whatever the world's are."""
    return max(sum(plant.radius) / 2, THINNEST), sum(plant.height) / 2


def species_models(world: World) -> dict[str, list[Primitive]]:
    """A model of scale 1, with its foot at the origin, for each species that `World.instances` can return."""
    life, found = world_life(world.manifest), dict[str, list[Primitive]]()
    for name in world.species:
        if not (plant := life.species[name]).is_instance:
            continue
        (radius, height), parts = model_size(plant), []
        if plant.leaves:
            crown = _revolve(CROWNS[plant.form], radius, height, FRONDS if plant.form == "palm" else UNEVEN)
            parts = [(plant.leaves, crown)]
        body = (BODIES[plant.form], radius) if plant.form in BODIES else (TRUNK, TRUNK_RADIUS * height)
        parts.append((plant.block, _revolve(*body, height)))
        found[name] = [
            part
            for block, faces in parts
            for part in flat_primitives(faces, matte_material(block, life.blocks[block].colour))
        ]
    return found
