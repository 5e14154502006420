"""The Godot project: its scene and scripts, their textures and models, and the patches that they load on demand."""

from worldbake_pipeline.export.common.context import Export, SidecarFields
from worldbake_pipeline.export.common.engines.importers import write_importer
from worldbake_pipeline.export.common.meshes.glb import glb_file
from worldbake_pipeline.export.common.meshes.models import model_size
from worldbake_pipeline.export.common.meshes.patches import patches_of
from worldbake_pipeline.export.common.sidecar import files_in
from worldbake_pipeline.export.godot.foliage import FOLIAGE, foliage_picture
from worldbake_pipeline.export.godot.patches import patch_facts, write_patch
from worldbake_pipeline.export.godot.textures import texture_files
from worldbake_pipeline.export.godot.trees import tree_model
from worldbake_pipeline.pictures.png import png
from worldbake_pipeline.store.reading.life import world_life
from worldbake_pipeline.terrain.hydrology.water_kinds import SEA

LOADED_WHOLE = 4097  # cells across the widest window that is loaded at once
LOAD_RADIUS = 2560  # cells loaded around the camera in a wider window
HAZE, THICKEST_HAZE = 0.5, 1.3e-4  # the fog's density times the metres in sight, and its most for each metre
# Godot's default import would compress the maps, and read the CSV of plants as translations.
KEPT_SUFFIXES, KEEP = (".png", ".exr", ".glb", ".csv", ".bin"), b'[remap]\n\nimporter="keep"\n'


def _write_trees(export: Export) -> SidecarFields:
    life, listed = world_life(export.world.manifest), {}
    for name in (name for name in export.world.species if life.species[name].is_instance):
        plant = life.species[name]
        colours = (life.blocks[block].colour for block in (plant.block, plant.leaves or plant.block))
        parts, picture, side = tree_model(plant.form, *model_size(plant), *colours)
        listed[name] = {"model": f"trees/{name}.glb", "picture": f"trees/{name}.png", "side": round(side, 3)}
        with glb_file(export.path(f"trees/{name}.glb")) as glb:
            glb.show(name, glb.mesh(name, parts))
        export.path(f"trees/{name}.png").write_bytes(picture)
    return {"trees": listed}


def _sea_level(export: Export) -> float | None:
    """That of the sea at the window's edge, if there is any. The scene carries it on to the horizon."""
    x, z, width, depth = export.window
    for edge in ((x, z, width, 1), (x, z, 1, depth), (x, z + depth - 1, width, 1), (x + width - 1, z, 1, depth)):
        if (is_sea := export.world.read("water_kind", *edge) == SEA).any():
            return float(export.world.read("water_surface", *edge)[is_sea][0])
    return None


def write_project(export: Export, spawn: dict[str, float]) -> SidecarFields:
    world, window, patches = export.world, export.window, patches_of(export.window)
    for _ in export.each(lambda cells: write_patch(export, cells), patches):
        pass
    for name, content in (texture_files() | {f"{name}.png": png(foliage_picture(name)) for name in FOLIAGE}).items():
        export.path(f"textures/{name}").write_bytes(content)
    trees = _write_trees(export)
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
        FOG_DENSITY=f"{min(HAZE / (sight * cell), THICKEST_HAZE):.9f}",
        LOADING_REACH=f"{0 if whole else LOAD_RADIUS * cell:f}",
    )
    for name, path in files_in(export.folder).items():
        if path.suffix in KEPT_SUFFIXES:
            export.path(f"{name}.import").write_bytes(KEEP)
    return trees | {"patches": patch_facts(export), "open_sea": _sea_level(export)}
