"""One binary glTF file of ground, water and structures: a grid, or with `max_error` adaptive meshes and plants."""

from collections import defaultdict
from typing import Any

import numpy as np

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.export.common.context import Export, SidecarFields
from worldbake_pipeline.export.common.engines.masks import Masks
from worldbake_pipeline.export.common.engines.plants import plant_tiles, plants_in
from worldbake_pipeline.export.common.engines.scenery import write_scenery
from worldbake_pipeline.export.common.meshes.glb import LARGEST_FILE, Glb, Primitive, glb_file
from worldbake_pipeline.export.common.meshes.models import species_models
from worldbake_pipeline.export.common.meshes.patches import MeshPatch, patches_of
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.pictures.png import PngFile

DEFAULT_VERTICES = 1024  # along the window
MAX_BYTES_A_VERTEX = 58  # 32 of terrain and 24 of water, with the patches' shared edges
LEVELS = (1, 4, 16)  # each level of detail's error, in multiples of `max_error`
COVERAGE = (0.25, 0.03, 0)  # the minimum screen coverage at which each is shown
STRIP = 128  # rows of the pictures that are made at once


def _step(export: Export) -> int:
    window, settings = export.window, export.settings
    step = settings.step or 1 << (0 if settings.max_error else (max(window.shape) - 1) // DEFAULT_VERTICES).bit_length()
    grid = window.reduced(step)
    if min(grid.shape) < 2:
        raise InputError(f"step: {step} leaves less than a quad across {min(window.shape)} cells. Lower it.")
    if not settings.max_error and grid.width * grid.depth * MAX_BYTES_A_VERTEX > LARGEST_FILE:
        raise InputError(
            f"step: {grid.width} × {grid.depth} vertices may not fit glTF's 4 GiB. Raise step, or export a window."
        )
    return step


def _add_grid(export: Export, step: int, glb: Glb) -> None:
    def build(part: Window) -> dict[str, list[Primitive]]:
        patch = MeshPatch(export, step, part)
        return {"terrain": [patch.ground_grid()], "water": patch.water_grid()}

    meshes: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for built in export.each(build, patches_of(export.window.reduced(step))):
        for name, parts in built.items():
            meshes[name] += map(glb.primitive, parts)
    for name, primitives in meshes.items():
        if primitives:
            glb.show(name, glb.add("meshes", {"name": name, "primitives": primitives}))


def _add_adaptive(export: Export, step: int, glb: Glb, errors: list[float]) -> SidecarFields:
    def build(part: Window) -> tuple[str, list[Primitive], list[Primitive]]:
        patch = MeshPatch(export, step, part)
        return patch.name, patch.ground_within(errors), patch.water()

    faces = np.zeros(len(errors), np.int64)
    for place, levels, water in export.each(build, patches_of(export.window.reduced(step))):
        names = [f"terrain_{place}" + f"_lod{level}" * bool(level) for level in range(len(levels))]
        meshes = [glb.mesh(name, [part]) for name, part in zip(names, levels, strict=True)]
        coarser = [glb.add("nodes", {"name": names[level], "mesh": meshes[level]}) for level in range(1, len(levels))]
        glb.show(
            names[0], meshes[0], extensions={"MSFT_lod": {"ids": coarser}}, extras={"MSFT_screencoverage": COVERAGE}
        )
        faces += [len(part.arrays["indices"]) // 3 for part in levels]
        if water:
            glb.show(f"water_{place}", glb.mesh(f"water_{place}", water))
    return {"levels": [{"max_error": limit, "triangles": int(n)} for limit, n in zip(errors, faces, strict=True)]}


def _add_plants(export: Export, glb: Glb) -> None:
    world, window, shapes, meshes = export.world, export.window, species_models(export.world), dict[str, int]()
    for tile in plant_tiles(world, window):  # each is culled as one
        found = plants_in(world, tile, window)
        half, zero = found["rotation"] / 2, np.zeros(len(found["x"]))
        columns = {
            "TRANSLATION": np.column_stack([found[axis] for axis in "xyz"]),
            "ROTATION": np.column_stack([zero, np.sin(half), zero, np.cos(half)]),
            "SCALE": found["scale"][:, None].repeat(3, axis=1),
        }
        for number in np.unique(found["species"]).tolist():
            if (name := world.species[number]) not in meshes:
                meshes[name] = glb.mesh(name, shapes[name])
            rows = found["species"] == number
            attributes = {key: glb.accessor(key, values[rows].astype(np.float32)) for key, values in columns.items()}
            glb.show(name, meshes[name], extensions={"EXT_mesh_gpu_instancing": {"attributes": attributes}})


def _write_pictures(export: Export, step: int) -> SidecarFields:
    """Write the pictures, at one pixel for each `step`² cells."""
    window, masks, files = export.window, Masks(export, step), dict[str, PngFile]()
    grid = window.reduced(step)
    strips = [Window(window.x, z * step, window.width, STRIP * step) for z in range(grid.z, grid.south, STRIP)]
    for pictures in export.each(lambda strip: masks.read(strip.clipped(window)), strips):
        for name, values in pictures.items():
            files.setdefault(name, PngFile(export.path(f"{name}.png"), grid.depth)).add(values)
    return masks.facts()


def write(export: Export) -> SidecarFields:
    step, error = _step(export), export.settings.max_error
    grid = export.window.reduced(step)
    export.expect(len(patches_of(grid)) + -(-grid.depth // STRIP) + len(export.world.structures(*export.window)))
    facts: SidecarFields = {"step": step, "axes": "x east, y up and z south, in metres from the window's first cell"}
    with glb_file(export.path("world.glb")) as glb:
        if error:
            facts |= _add_adaptive(export, step, glb, [error * level for level in LEVELS])
            _add_plants(export, glb)
        else:
            _add_grid(export, step, glb)
        return facts | _write_pictures(export, step) | write_scenery(export, glb)
