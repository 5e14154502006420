"""What every engine gets beside its maps: plants and their models, splines, lakes, and mesh files."""

from collections import defaultdict
from collections.abc import Callable

from worldbake_pipeline.export.common.context import Export, SidecarFields
from worldbake_pipeline.export.common.instances import write_instances
from worldbake_pipeline.export.common.lakes import write_lakes
from worldbake_pipeline.export.common.meshes.glb import Primitive, glb_file
from worldbake_pipeline.export.common.meshes.models import species_models
from worldbake_pipeline.export.common.meshes.patches import QUADS, MeshPatch, patches_of
from worldbake_pipeline.export.common.splines import write_splines
from worldbake_pipeline.grids.window import Window

MESH_FILE_CELLS = 16 * QUADS  # cells along the square that one mesh file covers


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


def _write_models(export: Export) -> SidecarFields:
    listed = []
    for species, parts in species_models(export.world).items():
        with glb_file(export.path(name := f"models/{species}.glb")) as glb:
            glb.show(species, glb.mesh(species, parts))
        listed.append({"species": species, "file": name})
    return {"models": listed}


def write_scenery(export: Export) -> SidecarFields:
    return write_instances(export) | _write_models(export) | write_splines(export) | write_lakes(export)
