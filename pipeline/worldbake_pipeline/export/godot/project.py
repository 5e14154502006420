"""The Godot project: its scene and scripts, and the ground patches that they load on demand."""

import numpy as np

from worldbake_pipeline.export.common.context import Export, SidecarFields
from worldbake_pipeline.export.common.engines.importers import write_importer
from worldbake_pipeline.export.common.meshes.patches import QUADS, patches_of
from worldbake_pipeline.export.common.sidecar import files_in
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.pictures.ground import ground_colours
from worldbake_pipeline.pictures.png import png

PATCH = "ground/ground_{column}_{row}.png"
LOADED_WHOLE = 4097  # cells across the widest window that is loaded at once
LOAD_RADIUS = 2560  # cells loaded around the camera in a wider window
# Godot's default import would compress the maps, and read the CSV of plants as translations.
KEPT_SUFFIXES, KEEP = (".png", ".exr", ".glb", ".csv"), b'[remap]\n\nimporter="keep"\n'


def _write_patch(export: Export, cells: Window) -> None:
    """Write one RGBA PNG that stacks float32 height bytes, colours and normals. A built game may not read EXR."""
    world, picture = export.world, np.full((3, *cells.shape, 4), 255, np.uint8)
    picture[0] = world.read("height", *cells).astype("<f4")[..., None].view(np.uint8)
    picture[1, ..., :3], picture[2, ..., :3] = ground_colours(world, cells), world.read("normal", *cells)
    name = PATCH.format(column=(cells.x - export.window.x) // QUADS, row=(cells.z - export.window.z) // QUADS)
    export.path(name).write_bytes(png(picture.reshape(-1, cells.width, 4)))


def write_project(export: Export, spawn: dict[str, float]) -> SidecarFields:
    world, window, patches = export.world, export.window, patches_of(export.window)
    for _ in export.each(lambda cells: _write_patch(export, cells), patches):
        pass
    # The camera looks north and 30° down from over the highest ground: at all of it, or else at the spawn.
    whole = max(window.shape) <= LOADED_WHOLE
    sight, cell = max(window.shape) if whole else LOAD_RADIUS, world.cell_size
    highest = float(world.read("height", *window, step=1 << (max(window.shape) // 256).bit_length()).max())
    x, z = (window.width / 2 * cell, window.depth / 2 * cell) if whole else (spawn["x"], spawn["z"])
    position = (x, highest + sight / 4 * cell, z + sight * 0.6 * cell)
    write_importer(
        export,
        CAMERA_POSITION=", ".join(f"{value:f}" for value in position),
        CAMERA_NEAR=f"{cell / 2:f}",
        CAMERA_FAR=f"{max(4 * sight, 4000) * cell:f}",
        CAMERA_SPEED=f"{60 * cell:f}",
        LOADING_REACH=f"{0 if whole else LOAD_RADIUS * cell:f}",
    )
    for name, path in files_in(export.folder).items():
        if path.suffix in KEPT_SUFFIXES:
            export.path(f"{name}.import").write_bytes(KEEP)
    columns, rows = (-(-(cells - 1) // QUADS) for cells in (window.width, window.depth))
    return {"patches": {"file": PATCH, "quads": QUADS, "columns": columns, "rows": rows}}
