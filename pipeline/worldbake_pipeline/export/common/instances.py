"""Export trees and boulders as a CSV table, from which an engine places its own models."""

import csv

import numpy as np

from worldbake_pipeline.export.common.context import Export, SidecarFields
from worldbake_pipeline.store.reading.life import world_life

NAME = "instances.csv"
TILE = 1024
AXES = "x east and z south in metres from the window's first cell, y the ground in metres, and rotation in degrees"


def write_instances(export: Export) -> SidecarFields:
    """Nothing is written for a world without the `plants` layer."""
    world, window = export.world, export.window
    if "plants" not in world.layers:
        return {}
    with export.path(NAME).open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(("species", "x", "y", "z", "scale", "rotation"))
        for tile in window.tiles(TILE):
            found = world.instances(*tile)
            x, z = (found["x"] - window.x) * world.cell_size, (found["z"] - window.z) * world.cell_size
            numbers = np.array([x, found["y"], z, found["scale"], np.degrees(found["rotation"])], np.float64).round(3)
            table.writerows(zip(np.array(world.species)[found["species"]].tolist(), *numbers.tolist(), strict=True))
    species = {name: world_life(world.manifest).species[name] for name in world.species}
    sizes = {
        name: {"form": plant.form, "height": sum(plant.height) / 2 * world.block_height}
        for name, plant in species.items()
        if plant.is_instance
    }
    return {"instances": {"file": NAME, "axes": AXES, "species": sizes}}
