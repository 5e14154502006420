"""A strict stand-in for Unreal's `unreal` module.

Every class, method, signature, editor property and enum member here is in the Python API of Unreal Engine 5.6.
Any other name raises, as it does in the editor. Attributes that start with an underscore record what the tests check.
"""

from collections import defaultdict, namedtuple
from enum import Enum
from pathlib import Path

from tests.export.reading import picture

Vector = namedtuple("Vector", "x y z", defaults=[0.0] * 3)
Rotator = namedtuple("Rotator", "roll pitch yaw", defaults=[0.0] * 3)
Color = namedtuple("Color", "b g r a", defaults=[0] * 4)
Transform = namedtuple("Transform", "location rotation scale", defaults=[Vector(), Rotator(), Vector(1, 1, 1)])
AddNewSubobjectParams = namedtuple("AddNewSubobjectParams", "parent_handle new_class")

CollisionTraceFlag = Enum("CollisionTraceFlag", "CTF_USE_COMPLEX_AS_SIMPLE")
CustomMaterialOutputType = Enum("CustomMaterialOutputType", "CMOT_FLOAT2 CMOT_FLOAT3")
MaterialProperty = Enum("MaterialProperty", "MP_BASE_COLOR MP_EMISSIVE_COLOR MP_ROUGHNESS")
MaterialSamplerType = Enum("MaterialSamplerType", "SAMPLERTYPE_LINEAR_GRAYSCALE")
MaterialShadingModel = Enum("MaterialShadingModel", "MSM_UNLIT")
SplineCoordinateSpace = Enum("SplineCoordinateSpace", "WORLD")
TextureCompressionSettings = Enum("TextureCompressionSettings", "TC_GRAYSCALE")
TextureFilter = Enum("TextureFilter", "TF_NEAREST")
TextureMipGenSettings = Enum("TextureMipGenSettings", "TMGS_NO_MIPMAPS")
TextureRenderTargetFormat = Enum("TextureRenderTargetFormat", "RTF_RGBA8")

_actors, _assets, _foliage, _warnings = [], {}, defaultdict(list), []


class Object:
    """A subclass annotates its editor properties with their types."""

    _path = ""

    def __init__(self):
        self._values = {}

    def __setattr__(self, name, value):
        if not name.startswith("_"):
            raise AttributeError(f"{type(self).__name__} has no attribute {name}")
        super().__setattr__(name, value)

    def _type_of(self, name):
        for owner in type(self).__mro__:
            if kind := getattr(owner, "__annotations__", {}).get(name):
                return kind
        raise AttributeError(f"{type(self).__name__} has no editor property {name}")

    def set_editor_property(self, name, value):
        if not isinstance(value, self._type_of(name)):
            raise TypeError(f"{type(self).__name__}.{name} cannot be {value!r}")
        self._values[name] = value

    def get_editor_property(self, name):
        self._type_of(name)
        return self._values.get(name)

    def get_name(self):
        return Path(self._path).name

    def get_path_name(self):
        return self._path


class MeshNaniteSettings(Object):
    enabled: bool


class BodySetup(Object):
    collision_trace_flag: CollisionTraceFlag


class StaticMesh(Object):
    nanite_settings: MeshNaniteSettings
    body_setup: BodySetup

    def __init__(self):
        self._values = {"nanite_settings": MeshNaniteSettings(), "body_setup": BodySetup()}


class Texture2D(Object):
    srgb: bool
    compression_settings: TextureCompressionSettings
    mip_gen_settings: TextureMipGenSettings
    filter: TextureFilter
    virtual_texture_streaming: bool
    never_stream: bool


class TextureRenderTarget2D(Object):
    pass


class Material(Object):
    shading_model: MaterialShadingModel


class MaterialFactoryNew(Object):
    pass


class CustomInput(Object):
    input_name: str


class MaterialExpression(Object):
    _inputs, _outputs = (), ("",)


class MaterialExpressionCustom(MaterialExpression):
    code: str
    output_type: CustomMaterialOutputType
    inputs: list

    @property
    def _inputs(self):
        return [pin._values["input_name"] for pin in self._values["inputs"]]


class MaterialExpressionTextureSample(MaterialExpression):
    texture: Texture2D
    sampler_type: MaterialSamplerType
    _inputs, _outputs = ("UVs",), ("", "RGB")


class MaterialExpressionConstant(MaterialExpression):
    r: float


class MaterialExpressionLandscapeLayerCoords(MaterialExpression):
    pass


class FoliageType_InstancedStaticMesh(Object):
    mesh: StaticMesh


class FoliageType_InstancedStaticMeshFactory(Object):
    pass


class AssetImportTask(Object):
    filename: str
    destination_path: str
    automated: bool
    replace_existing: bool

    def get_objects(self):
        return self._objects


class LandscapeComponent(Object):
    pass


class SplineComponent(Object):
    def set_spline_points(self, points, coordinate_space, update_spline=True):
        self._points, self._scales, self._closed = points, [None] * len(points), False

    def set_scale_at_spline_point(self, point_index, scale_vector, update_spline=True):
        self._scales[point_index] = scale_vector

    def set_closed_loop(self, closed_loop, update_spline=True):
        self._closed = closed_loop

    def update_spline(self):
        pass


class Actor(Object):
    tags: list

    def __init__(self):
        self._values, self._components, self._label, self._mesh = {"tags": []}, [], "", None
        self._transform = Transform(scale=Vector(100, 100, 100))
        _actors.append(self)

    def actor_has_tag(self, tag):
        return tag in self._values["tags"]

    def get_actor_label(self, create_if_none=True):
        return self._label

    def set_actor_label(self, new_actor_label, mark_dirty=True):
        self._label = new_actor_label

    def set_folder_path(self, new_folder_path):
        pass

    def set_actor_enable_collision(self, new_actor_enable_collision):
        self._collides = new_actor_enable_collision

    def get_actor_scale3d(self):
        return self._transform.scale

    def get_actor_bounds(self, only_colliding_components, include_from_child_actors=False):
        half = Vector(*(quads * scale / 2 for quads, scale in zip(self._quads, self._transform.scale, strict=True)))
        return half, half

    def get_components_by_class(self, component_class=None):
        return [component for component in self._components if isinstance(component, component_class)]

    def get_component_by_class(self, component_class=None):
        return next(iter(self.get_components_by_class(component_class)), None)


class PlayerStart(Actor):
    pass


class TargetPoint(Actor):
    pass


class LandscapeProxy(Actor):
    landscape_material: Material
    _heights, _refuses_layers = None, False  # as 5.4 does

    def get_landscape_actor(self):
        return self

    def landscape_import_heightmap_from_render_target(self, render_target, import_height_from_rg_channel=False):
        if self._refuses_layers and self.get_editor_property("can_have_layers_content"):
            return False
        self._heights = render_target._pixels
        return True

    def landscape_import_weightmap_from_render_target(self, render_target, layer_name):
        if layer_name in self._weights:
            self._weights[layer_name] = render_target._pixels
        return layer_name in self._weights


class Landscape(LandscapeProxy):
    can_have_layers_content: bool


class InstancedFoliageActor(Actor):
    @staticmethod
    def add_instances(world_context_object, foliage_type, transforms):
        _foliage[foliage_type] += transforms

    @staticmethod
    def remove_all_instances(world_context_object, foliage_type):
        _foliage[foliage_type].clear()


class EditorActorSubsystem(Object):
    def get_all_level_actors(self):
        return list(_actors)

    def get_selected_level_actors(self):
        return [actor for actor in _actors if isinstance(actor, Landscape)]

    def spawn_actor_from_class(self, actor_class, location, rotation=None, transient=False):
        (actor := actor_class())._location = location
        return actor

    def spawn_actor_from_object(self, object_to_use, location, rotation=None, transient=False):
        (actor := Actor())._mesh = object_to_use
        actor._location, actor._rotation, actor._collides = location, rotation, True
        return actor

    def set_actor_transform(self, actor, world_transform):
        actor._transform = world_transform

    def destroy_actor(self, actor_to_destroy):
        _actors.remove(actor_to_destroy)


class UnrealEditorSubsystem(Object):
    def get_editor_world(self):
        return Object()


class SubobjectDataSubsystem(Object):
    def k2_gather_subobject_data_for_instance(self, context):
        return [context]

    def add_new_subobject(self, params):
        params.parent_handle._components.append(params.new_class())


class AssetTools(Object):
    def create_asset(self, asset_name, package_path, asset_class, factory, calling_context="None"):
        asset = asset_class()
        asset._path = f"{package_path}/{asset_name}"
        _assets[asset._path] = asset
        return asset

    def import_asset_tasks(self, import_tasks):
        for task in import_tasks:
            file, kinds = Path(task._values["filename"]), {".glb": StaticMesh, ".png": Texture2D}
            assert file.is_file() and task._values["automated"]
            task._objects = [self.create_asset(file.stem, task._values["destination_path"], kinds[file.suffix], None)]
            task._objects[0]._file = file


class AssetToolsHelpers:
    @staticmethod
    def get_asset_tools():
        return AssetTools()


class EditorAssetLibrary:
    @staticmethod
    def does_asset_exist(asset_path):
        return asset_path in _assets

    @staticmethod
    def load_asset(asset_path):
        return _assets[asset_path]

    @staticmethod
    def save_directory(directory_path, only_if_is_dirty=True, recursive=True):
        pass


class MaterialEditingLibrary:
    @staticmethod
    def create_material_expression(material, expression_class, node_pos_x=0, node_pos_y=0):
        material._expressions = [*getattr(material, "_expressions", ()), expression_class()]
        return material._expressions[-1]

    @staticmethod
    def delete_all_material_expressions(material):
        material._expressions = []

    @staticmethod
    def connect_material_expressions(from_expression, from_output_name, to_expression, to_input_name):
        assert from_output_name in from_expression._outputs and to_input_name in to_expression._inputs

    @staticmethod
    def connect_material_property(from_expression, from_output_name, property_):
        assert from_output_name in from_expression._outputs and isinstance(property_, MaterialProperty)

    @staticmethod
    def recompile_material(material):
        pass


class AutomationLibrary:
    @staticmethod
    def finish_loading_before_screenshot():
        pass


class RenderingLibrary:
    """No shader runs. A render target takes the pixels of the material's texture, as the importer's shaders intend."""

    @staticmethod
    def create_render_target2d(world_context_object, width=256, height=256, format=None):
        (target := TextureRenderTarget2D())._shape = height, width
        return target

    @staticmethod
    def draw_material_to_render_target(world_context_object, texture_render_target, material):
        (sample,) = (node for node in material._expressions if isinstance(node, MaterialExpressionTextureSample))
        texture_render_target._pixels = picture(sample._values["texture"]._file)
        assert texture_render_target._pixels.shape == texture_render_target._shape

    @staticmethod
    def read_render_target_pixel(world_context_object, texture_render_target, x, y):
        high, low = divmod(int(texture_render_target._pixels[y, x]), 256)
        return Color(r=high, g=low)

    @staticmethod
    def release_render_target2d(texture_render_target):
        del texture_render_target._pixels


def get_editor_subsystem(subsystem):
    assert subsystem in (EditorActorSubsystem, UnrealEditorSubsystem)
    return subsystem()


def get_engine_subsystem(subsystem):
    assert subsystem is SubobjectDataSubsystem
    return subsystem()


def log(arg):
    pass


def log_error(arg):
    pass


def log_warning(arg):
    _warnings.append(arg)
