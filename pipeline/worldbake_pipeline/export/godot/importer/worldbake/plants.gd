@tool
extends Node3D
## One patch's trees and boulders. All are drawn as pictures, and the plots near the camera get models too.

const Files = preload("files.gd")
const TREE = preload("shaders/tree.gdshader")
const FAR_TREE = preload("shaders/far_tree.gdshader")
const FLOATS := 12 ## In a MultiMesh's transform.
const FOLIAGE := ["leaves", "needles", "frond"]
## Cells within which a mesh of the user's own is drawn.
const OWN_MODELS_IN_SIGHT := 2000.0

var _files: Files
var _detail: float
var _corner: Vector3
var _plots: int # along the patch
var _starts: PackedInt32Array # by species and then by plot
var _transforms: PackedFloat32Array
var _modelled: Array[int] = [] # the species that have no mesh of the user's
var _near := {} # the nodes of the plots that have models


## A species' model, which shows within `detail` metres.
static func model(files: Files, species: String, detail: float) -> Mesh:
	var mesh := files.meshes(files.facts.trees[species].model)[0]
	for surface in mesh.get_surface_count():
		var plain: BaseMaterial3D = mesh.surface_get_material(surface)
		var is_foliage := plain.resource_name in FOLIAGE
		var picture := files.texture("textures/%s%s.png" % [plain.resource_name, "" if is_foliage else "_albedo"])
		var keys := {picture = picture, paint = files.colour_of(plain), is_foliage = is_foliage, detail = detail}
		mesh.surface_set_material(surface, files.material(TREE, keys))
	return mesh


## A species' picture, which shows beyond `detail` metres.
static func card(files: Files, species: String, detail: float) -> Mesh:
	var tree: Dictionary = files.facts.trees[species]
	var quad := QuadMesh.new()
	quad.material = files.material(FAR_TREE, {picture = files.texture(tree.picture), side = tree.side, detail = detail})
	quad.custom_aabb = AABB(Vector3(-0.5, 0, -0.5) * tree.side, Vector3.ONE * tree.side)
	return quad


func load_patch(files: Files, place: Vector2i, models: Dictionary, detail: float) -> void:
	var names: Array = files.facts.patches.species
	var bytes := FileAccess.get_file_as_bytes(files.folder.path_join(files.of_patch("plants", place)))
	_files = files
	_detail = detail
	_corner = Vector3(place.x, 0, place.y) * files.facts.patches.quads * files.facts.cell_size
	_plots = files.facts.patches.plots
	_starts = bytes.slice(0, 4 * (names.size() * _plots ** 2 + 1)).to_int32_array()
	_transforms = bytes.slice(4 * _starts.size()).to_float32_array()
	for number in names.size():
		var species: String = names[number]
		var first := number * _plots ** 2
		if _starts[first] == _starts[first + _plots ** 2]:
			continue
		var mesh: Mesh = models[species] if species in models else files.shared([species, "far"], card.bind(files, species, detail))
		var shown := _planted(self, species, mesh, first, first + _plots ** 2)
		if species in models:
			shown.visibility_range_end = OWN_MODELS_IN_SIGHT * files.facts.cell_size
		else:
			_modelled.append(number)


## `eye` is the camera's place in the world's node.
func follow(eye: Vector3) -> void:
	var side: float = _files.facts.patches.quads * _files.facts.cell_size / _plots
	var at := Vector2(eye.x - _corner.x, eye.z - _corner.z) / side
	var reach := Vector2.ONE * _detail / side
	var wanted := Rect2i(Vector2i((at - reach).floor()), Vector2i.ZERO).expand(Vector2i((at + reach).ceil()))
	for plot in _near.keys():
		if not wanted.grow(1).has_point(plot):
			_near[plot].queue_free()
			_near.erase(plot)
	wanted = wanted.intersection(Rect2i(0, 0, _plots, _plots))
	for row in range(wanted.position.y, wanted.end.y):
		for column in range(wanted.position.x, wanted.end.x):
			if Vector2i(column, row) not in _near:
				_near[Vector2i(column, row)] = _add_models(row * _plots + column)


func _add_models(plot: int) -> Node3D:
	var group := Node3D.new()
	add_child(group)
	for number in _modelled:
		var species: String = _files.facts.patches.species[number]
		var at := number * _plots ** 2 + plot
		if _starts[at] < _starts[at + 1]:
			_planted(group, species, _files.shared([species, "near"], model.bind(_files, species, _detail)), at, at + 1)
	return group


## The plants from one entry of `_starts` up to another.
func _planted(parent: Node3D, species: String, mesh: Mesh, first: int, end: int) -> MultiMeshInstance3D:
	var many := MultiMesh.new()
	many.transform_format = MultiMesh.TRANSFORM_3D
	many.mesh = mesh
	many.instance_count = _starts[end] - _starts[first]
	many.buffer = _transforms.slice(FLOATS * _starts[first], FLOATS * _starts[end])
	var shown := MultiMeshInstance3D.new()
	shown.name = species
	shown.multimesh = many
	parent.add_child(shown)
	return shown
