"""Builds the export around this file in the open level of Unreal Engine 5. Run it with Tools > Execute Python Script.

Python cannot create a Landscape. If the level has selected ones, one for each tile, this script sizes, places and
fills them. Otherwise the ground is static meshes. Running it again replaces what it made, and keeps the foliage
types, so that meshes which an artist has put in them stay.

The export has x east, y up and z south in metres, and Unreal X east, Y south and Z up in centimetres.
"""

from __future__ import annotations

import csv
import json
import traceback
from collections import defaultdict
from pathlib import Path
from typing import Any

import unreal

NAME = "ASSET_NAME"
CONTENT, TAG = f"/Game/worldbake/{NAME}", f"worldbake_{NAME}"
FOLDER = Path(__file__).resolve().parent
CENTIMETRES = 100
START_HEIGHT = 1.0  # metres from the ground to the middle of a Player Start, whose capsule reaches 0.92 down
# A 16-bit height as a landscape reads it from a render target: the high byte in red and the low one in green.
SPLIT = "float steps = round(value.r * 65535); return float3(floor(steps / 256), fmod(steps, 256), 0) / 255;"

actors = unreal.get_editor_subsystem(unreal.EditorActorSubsystem)
level = unreal.get_editor_subsystem(unreal.UnrealEditorSubsystem).get_editor_world()
assets, materials, tools = unreal.EditorAssetLibrary, unreal.MaterialEditingLibrary, unreal.AssetToolsHelpers


def read(name: str) -> Any:
    return json.loads((FOLDER / name).read_text("utf-8"))


def point(x: float, y: float, z: float) -> Any:
    return unreal.Vector(x * CENTIMETRES, z * CENTIMETRES, y * CENTIMETRES)


def set_properties(thing: Any, **properties: Any) -> Any:
    for name, value in properties.items():
        thing.set_editor_property(name, value)
    return thing


def import_assets(name: str, kind: Any) -> list[Any]:
    """Import a file of the export, and return its assets of one class."""
    path = f"{CONTENT}/{Path(name).with_suffix('').as_posix()}"
    task = set_properties(
        unreal.AssetImportTask(),
        filename=str(FOLDER / name),
        destination_path=path,
        automated=True,
        replace_existing=True,
    )
    tools.get_asset_tools().import_asset_tasks([task])
    if not (found := [asset for asset in task.get_objects() if isinstance(asset, kind)]):
        raise RuntimeError(f"{name} could not be imported. The output log has the reason.")
    return found


def tag_actor(actor: Any, label: str, group: str) -> Any:
    actor.set_actor_label(label)
    actor.set_folder_path(f"{NAME}/{group}")
    return set_properties(actor, tags=[TAG])


def import_meshes(name: str) -> list[Any]:
    """The meshes of a file, each of which collides with its own faces."""
    for mesh in (meshes := import_assets(name, unreal.StaticMesh)):
        # Nanite draws nothing translucent, and it would collide with a coarser copy of the ground.
        set_properties(mesh, nanite_settings=set_properties(mesh.get_editor_property("nanite_settings"), enabled=False))
        exact = unreal.CollisionTraceFlag.CTF_USE_COMPLEX_AS_SIMPLE
        set_properties(mesh.get_editor_property("body_setup"), collision_trace_flag=exact)
    return meshes


def add_meshes(files: list[str], group: str, solid: bool) -> None:
    for mesh in (mesh for name in files for mesh in import_meshes(name)):
        actor = tag_actor(actors.spawn_actor_from_object(mesh, unreal.Vector(0, 0, 0)), mesh.get_name(), group)
        actor.set_actor_enable_collision(solid)


def blank_material(name: str) -> Any:
    if not assets.does_asset_exist(f"{CONTENT}/{name}"):
        return tools.get_asset_tools().create_asset(name, CONTENT, unreal.Material, unreal.MaterialFactoryNew())
    material = assets.load_asset(f"{CONTENT}/{name}")
    materials.delete_all_material_expressions(material)
    return material


def add_custom_node(material: Any, code: str, source: Any, output: str, kind: Any) -> Any:
    """Add a material node that runs HLSL `code` on `value`, an output of the node `source`."""
    node = materials.create_material_expression(material, unreal.MaterialExpressionCustom)
    set_properties(node, code=code, output_type=kind, inputs=[set_properties(unreal.CustomInput(), input_name="value")])
    materials.connect_material_expressions(source, output, node, "value")
    return node


def render_to_target(name: str, size: list[int], code: str) -> Any:
    """Draw a grey picture of the export to a render target, through HLSL `code`."""
    texture = set_properties(
        import_assets(name, unreal.Texture2D)[0],
        srgb=False,
        compression_settings=unreal.TextureCompressionSettings.TC_GRAYSCALE,
        mip_gen_settings=unreal.TextureMipGenSettings.TMGS_NO_MIPMAPS,
        filter=unreal.TextureFilter.TF_NEAREST,
        virtual_texture_streaming=False,
        never_stream=True,
    )
    material = set_properties(blank_material("copying"), shading_model=unreal.MaterialShadingModel.MSM_UNLIT)
    sample = materials.create_material_expression(material, unreal.MaterialExpressionTextureSample)
    set_properties(sample, texture=texture, sampler_type=unreal.MaterialSamplerType.SAMPLERTYPE_LINEAR_GRAYSCALE)
    result = add_custom_node(material, code, sample, "RGB", unreal.CustomMaterialOutputType.CMOT_FLOAT3)
    materials.connect_material_property(result, "", unreal.MaterialProperty.MP_EMISSIVE_COLOR)
    materials.recompile_material(material)
    unreal.AutomationLibrary.finish_loading_before_screenshot()  # waits for the texture and the shader
    target = unreal.RenderingLibrary.create_render_target2d(level, *size, unreal.TextureRenderTargetFormat.RTF_RGBA8)
    unreal.RenderingLibrary.draw_material_to_render_target(level, target, material)
    return target


def colour_material(name: str, size: list[int]) -> Any:
    """A landscape material that shows a tile's colour map."""
    material = blank_material(f"{Path(name).stem}_material")
    texture = set_properties(import_assets(name, unreal.Texture2D)[0], virtual_texture_streaming=False)
    sample = materials.create_material_expression(material, unreal.MaterialExpressionTextureSample)
    quads = materials.create_material_expression(material, unreal.MaterialExpressionLandscapeLayerCoords)
    code = f"return (value.xy + 0.5) / float2({size[0]}, {size[1]});"
    places = add_custom_node(material, code, quads, "", unreal.CustomMaterialOutputType.CMOT_FLOAT2)
    materials.connect_material_expressions(places, "", set_properties(sample, texture=texture), "UVs")
    materials.connect_material_property(sample, "RGB", unreal.MaterialProperty.MP_BASE_COLOR)
    rough = materials.create_material_expression(material, unreal.MaterialExpressionConstant)
    materials.connect_material_property(set_properties(rough, r=1.0), "", unreal.MaterialProperty.MP_ROUGHNESS)
    materials.recompile_material(material)
    return material


def samples_of(landscape: Any) -> list[int]:
    """A landscape's size in samples. Under World Partition its components belong to proxies, which must be loaded."""
    boxes = [
        actor.get_actor_bounds(False)
        for actor in actors.get_all_level_actors()
        if isinstance(actor, unreal.LandscapeProxy)
        and actor.get_landscape_actor() == landscape
        and actor.get_components_by_class(unreal.LandscapeComponent)
    ]
    size = []
    for axis in "xy":
        ends = [getattr(middle, axis) + sign * getattr(half, axis) for middle, half in boxes for sign in (-1, 1)] or [0]
        size.append(round((max(ends) - min(ends)) / getattr(landscape.get_actor_scale3d(), axis)) + 1)
    return size


def target_landscapes(facts: dict[str, Any]) -> list[Any]:
    """The selected landscapes, or else those that an earlier run filled."""
    earlier = [actor for actor in actors.get_all_level_actors() if actor.actor_has_tag(TAG)]
    selected, earlier = (
        sorted((actor for actor in some if isinstance(actor, unreal.Landscape)), key=lambda one: one.get_actor_label())
        for some in (actors.get_selected_level_actors(), earlier)
    )
    found, size, tiles = selected or earlier, facts["samples"], facts["tiles"]
    sizes = [samples_of(landscape) for landscape in found]
    if found and sizes != [size] * len(tiles):
        raise RuntimeError(
            f"This export needs {len(tiles)} landscapes of {size}, and the selected ones are {sizes}. "
            f"In Landscape mode, make each with Import from File and {FOLDER / tiles[0]['height']}."
        )
    return found


def fill(landscape: Any, number: int, facts: dict[str, Any]) -> None:
    tile, size = facts["tiles"][number], facts["samples"]
    heights, check = render_to_target(tile["height"], size, SPLIT), tile["check"]
    pixel = unreal.RenderingLibrary.read_render_target_pixel(level, heights, check["x"], check["y"])
    if 256 * pixel.r + pixel.g != check["value"]:
        raise RuntimeError(f"{tile['height']} changed on its way through the graphics card, and was not imported.")
    is_filled = landscape.landscape_import_heightmap_from_render_target(heights, True)
    # Unreal 5.4 refuses a landscape with edit layers. Those of one that was filled before hold an artist's work.
    if not is_filled and not landscape.actor_has_tag(TAG):
        set_properties(landscape, can_have_layers_content=False)
        is_filled = landscape.landscape_import_heightmap_from_render_target(heights, True)
    if not is_filled:
        raise RuntimeError(
            f"{landscape.get_actor_label()} did not take {tile['height']}. If it has edit layers, turn them off, or "
            "import that file into one of them in Landscape mode."
        )
    place, scale = (unreal.Vector(*(keys[axis] for axis in "xyz")) for keys in (tile["actor_location"], facts["scale"]))
    actors.set_actor_transform(landscape, unreal.Transform(location=place, scale=scale))
    unreal.RenderingLibrary.release_render_target2d(heights)
    tag_actor(landscape, f"landscape_{number:04}", "Ground")
    material = landscape.get_editor_property("landscape_material")
    if not material or material.get_path_name().startswith(f"{CONTENT}/colour_"):
        set_properties(landscape, landscape_material=colour_material(tile["height"].replace("height", "colour"), size))
        return
    for layer in facts["layers"]:
        weights = render_to_target(tile["height"].replace("height", layer), size, "return value.rrr;")
        if not landscape.landscape_import_weightmap_from_render_target(weights, layer):
            unreal.log_warning(f"{landscape.get_actor_label()} has no layer info for {layer}, which stays unpainted.")
        unreal.RenderingLibrary.release_render_target2d(weights)


def add_plants(facts: dict[str, Any]) -> None:
    placed = defaultdict(list)
    if "instances" in facts:
        with (FOLDER / facts["instances"]["file"]).open(newline="", encoding="utf-8") as file:
            for row in csv.DictReader(file):
                x, y, z, scale, turn = (float(row[key]) for key in ("x", "y", "z", "scale", "rotation"))
                placed[row["species"]].append(
                    unreal.Transform(point(x, y, z), unreal.Rotator(yaw=-turn), unreal.Vector(scale, scale, scale))
                )
    for model in facts["models"]:
        name, transforms = f"{model['species']}_foliage", placed[model["species"]]
        if assets.does_asset_exist(f"{CONTENT}/{name}"):
            foliage = assets.load_asset(f"{CONTENT}/{name}")
            unreal.InstancedFoliageActor.remove_all_instances(level, foliage)
        elif transforms:
            kind, factory = unreal.FoliageType_InstancedStaticMesh, unreal.FoliageType_InstancedStaticMeshFactory()
            foliage = tools.get_asset_tools().create_asset(name, CONTENT, kind, factory)
            set_properties(foliage, mesh=import_assets(model["file"], unreal.StaticMesh)[0])
        if transforms:
            unreal.InstancedFoliageActor.add_instances(level, foliage, transforms)


def add_places(facts: dict[str, Any]) -> None:
    listed = read(facts["structures"])
    models = {name: import_meshes(name)[0] for name in sorted({row["model"] for row in listed["structures"]})}
    for row in listed["structures"]:
        place, turn = point(row["x"], row["y"], row["z"]), unreal.Rotator(yaw=-row["rotation"])
        tag_actor(actors.spawn_actor_from_object(models[row["model"]], place, turn), row["name"], "Structures")
    for town in listed["towns"]:
        marker = actors.spawn_actor_from_class(unreal.TargetPoint, point(town["x"], town["y"], town["z"]))
        tag_actor(marker, town["name"], "Towns")


def add_spline(label: str, group: str, points: list[Any], widths: list[float]) -> Any:
    """Each point's Y scale is its width in metres, which is what a spline mesh a metre wide needs."""
    actor = tag_actor(actors.spawn_actor_from_class(unreal.Actor, points[0]), label, group)
    parts = unreal.get_engine_subsystem(unreal.SubobjectDataSubsystem)
    parent = parts.k2_gather_subobject_data_for_instance(actor)[0]
    parts.add_new_subobject(unreal.AddNewSubobjectParams(parent_handle=parent, new_class=unreal.SplineComponent))
    spline = actor.get_component_by_class(unreal.SplineComponent)
    spline.set_spline_points(points, unreal.SplineCoordinateSpace.WORLD, False)
    for index, width in enumerate(widths):
        spline.set_scale_at_spline_point(index, unreal.Vector(1, width, 1), False)
    spline.update_spline()
    return spline


def add_splines(facts: dict[str, Any]) -> None:
    for kind, lines in read(facts["splines"]).items():
        for line in lines:
            add_spline(line["name"], kind.title(), list(map(point, line["x"], line["y"], line["z"])), line["width"])
    for lake in read(facts["lakes"])["lakes"]:
        x, z = lake["outline"]["x"], lake["outline"]["z"]
        shore = list(map(point, x, [lake["level"]] * len(x), z))
        add_spline(lake["name"], "Lakes", shore, []).set_closed_loop(True)


def add_ground(facts: dict[str, Any]) -> None:
    landscapes = target_landscapes(facts)
    for number, landscape in enumerate(landscapes):
        fill(landscape, number, facts)
    add_meshes([] if landscapes else facts["ground"]["files"], "Ground", solid=True)


def add_water(facts: dict[str, Any]) -> None:
    add_meshes(facts["water"], "Water", solid=False)


def add_start(facts: dict[str, Any]) -> None:
    start = point(facts["spawn"]["x"], facts["spawn"]["y"] + START_HEIGHT, facts["spawn"]["z"])
    tag_actor(actors.spawn_actor_from_class(unreal.PlayerStart, start), "Spawn", "Players")


def main() -> None:
    """A part that fails does not stop the others. Its error is raised at the end."""
    facts, failures = read("worldbake-export.json"), []
    for actor in actors.get_all_level_actors():
        if actor.actor_has_tag(TAG) and not isinstance(actor, unreal.LandscapeProxy):
            actors.destroy_actor(actor)
    for add in (add_ground, add_water, add_plants, add_places, add_splines, add_start):
        try:
            add(facts)
        except Exception as error:  # the editor raises the base class
            unreal.log_error(traceback.format_exc())
            failures.append(f"{add.__name__.replace('add_', 'the ')}: {error}")
    assets.save_directory(CONTENT)
    if failures:
        raise RuntimeError(f"{NAME} is in the level, except for " + "; ".join(failures))
    unreal.log(f"worldbake: {NAME}, revision {facts['revision']}, is in the level.")


main()
