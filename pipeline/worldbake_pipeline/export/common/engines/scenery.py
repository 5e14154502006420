"""What every engine gets beside its maps: plants, structures, splines, lakes, the spawn, and mesh files."""

import csv
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from worldbake_pipeline.export.common.context import Export, SidecarFields
from worldbake_pipeline.export.common.engines.lakes import write_lakes
from worldbake_pipeline.export.common.engines.plants import plant_tiles, plants_in, square_side
from worldbake_pipeline.export.common.engines.splines import write_splines
from worldbake_pipeline.export.common.engines.structures import write_structures
from worldbake_pipeline.export.common.meshes.glb import Glb, Primitive, glb_file
from worldbake_pipeline.export.common.meshes.models import species_models
from worldbake_pipeline.export.common.meshes.patches import QUADS, MeshPatch, patches_of
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.planting import LATTICE
from worldbake_pipeline.store.reading.life import world_life
from worldbake_pipeline.store.reading.spawn import find_spawn

MESH_FILE_CELLS = 16 * QUADS  # cells along the square that one mesh file covers
INSTANCES = "instances.csv"
INSTANCE_AXES = (
    "x east and z south in metres from the window's first cell, y the ground in metres, and rotation in degrees"
)


def write_mesh_files(export: Export, kind: str, build: Callable[[MeshPatch], list[Primitive]]) -> list[str]:
    """Write `KIND/KIND_X_Z.glb` for each square that has a mesh, with a node for each patch. Return the names."""
    window, files, written = export.window, defaultdict(list), []
    for part in patches_of(window):
        column, row = (part.x - window.x) // MESH_FILE_CELLS, (part.z - window.z) // MESH_FILE_CELLS
        files[f"{kind}/{kind}_{column}_{row}.glb"].append(part)

    def mesh(part: Window) -> tuple[str, list[Primitive]]:
        patch = MeshPatch(export, 1, part)
        return f"{kind}_{patch.name}", build(patch)

    for name, parts in files.items():
        with glb_file(export.path(name)) as glb:
            for label, primitives in export.each(mesh, parts):
                if primitives:
                    glb.show(label, glb.mesh(label, primitives))
        written += [name] * bool(glb.roots)
    return written


def _write_instances(export: Export) -> SidecarFields:
    """Write trees and boulders as a CSV table, if the world has the `plants` layer."""
    world, window = export.world, export.window
    if "plants" not in world.layers:
        return {}
    with export.path(INSTANCES).open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(("species", "x", "y", "z", "scale", "rotation"))
        for tile in plant_tiles(world, window):
            found = plants_in(world, tile, window)
            numbers = np.array([*map(found.get, "xyz"), found["scale"], np.degrees(found["rotation"])], float).round(3)
            table.writerows(zip(np.array(world.species)[found["species"]].tolist(), *numbers.tolist(), strict=True))
    species = {name: world_life(world.manifest).species[name] for name in world.species}
    sizes = {
        name: {"form": plant.form, "height": sum(plant.height) / 2}
        for name, plant in species.items()
        if plant.is_instance
    }
    density = round((LATTICE / square_side(world)) ** 2, 6)
    return {"instances": {"file": INSTANCES, "axes": INSTANCE_AXES, "species": sizes, "density": density}}


def _write_models(export: Export) -> SidecarFields:
    listed = []
    for species, parts in species_models(export.world).items():
        with glb_file(export.path(name := f"models/{species}.glb")) as glb:
            glb.show(species, glb.mesh(species, parts))
        listed.append({"species": species, "file": name})
    return {"models": listed}


def _spawn(export: Export) -> SidecarFields:
    """The spawn on the engine's ground or water, in metres from the window's first cell."""
    world, window = export.world, export.window
    x, _, z = find_spawn(world, window)
    y = np.fmax(*(world.read(name, x, z, 1, 1) for name in ("height", "water_surface"))).item()
    return {"spawn": {"x": (x - window.x) * world.cell_size, "y": round(y, 3), "z": (z - window.z) * world.cell_size}}


def write_scenery(export: Export, scene: Glb | None = None) -> SidecarFields:
    """A `scene` gets the structures too."""
    plants = _write_instances(export) | _write_models(export)
    return plants | write_structures(export, scene) | write_splines(export) | write_lakes(export) | _spawn(export)
