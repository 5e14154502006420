"""Voxel fluids: definitions, edits to a world, a simulator for hosts, and queries. See docs/fluids.md."""

import os
from pathlib import Path
from typing import Literal

from worldbake_pipeline.bake.maintenance import run_maintenance
from worldbake_pipeline.edits.boxes import Edit, Edits
from worldbake_pipeline.edits.editor import Settlement
from worldbake_pipeline.edits.passes import lock_world, run_pass
from worldbake_pipeline.edits.simulator import Simulation, make_catalogue
from worldbake_pipeline.fluids.catalogue import Catalogue, Variant, decode_level, encode_level
from worldbake_pipeline.fluids.frames import Frame
from worldbake_pipeline.fluids.queries import Body, Hit, Immersion, Queries, Surface
from worldbake_pipeline.fluids.stored import world_catalogue
from worldbake_pipeline.fluids.textures import Atlas, world_atlas
from worldbake_pipeline.recipe.fluid_definitions import Fluid
from worldbake_pipeline.store.reading.world import World, world_folder

__all__ = [
    "Atlas",
    "Body",
    "Catalogue",
    "Edit",
    "Fluid",
    "Frame",
    "Hit",
    "Immersion",
    "Queries",
    "Settlement",
    "Simulator",
    "Surface",
    "Variant",
    "atlas",
    "catalogue",
    "decode_level",
    "edit",
    "encode_level",
    "make_catalogue",
    "settle",
]


class Simulator(Simulation):
    __doc__ = Simulation.__doc__

    def _saved(self, folder: Path) -> None:
        run_maintenance(folder)


def edit(
    world: World | str | os.PathLike[str],
    edits: Edits,
    *,
    ticks: int | None = None,
    watch: Literal["ticks", "sweeps"] | None = None,
) -> Settlement:
    """Edit a world's current revision, settle around the edits, and publish the result as the next.

    With `ticks` it stops after that many and saves its journal, from which any later pass resumes.
    With `watch` it steps as a simulator does, and the result's `frames` have what each step changed.
    An open `World` keeps showing its own revision: open the folder again to see the new one.
    """
    with lock_world(folder := world_folder(world)):
        done = run_pass(folder, edits, ticks, watch=watch)
        run_maintenance(folder)
    return done


def settle(world: World | str | os.PathLike[str], *, ticks: int | None = None) -> Settlement:
    """Resume from a world's journal. If it has none, search the whole world for cells that are not at rest."""
    with lock_world(folder := world_folder(world)):
        done = run_pass(folder, (), ticks, search=True)
        run_maintenance(folder)
    return done


def catalogue(world: World) -> Catalogue:
    """The fluids that a world was baked with."""
    return world_catalogue(world.manifest)


def atlas(world: World) -> Atlas:
    """The textures of a world's fluids."""
    return world_atlas(world.path, world.manifest)
