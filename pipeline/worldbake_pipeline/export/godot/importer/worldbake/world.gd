@tool
extends Node3D
## Builds the exported world under this node, in the editor and in the game: ground with collision, water, plants,
## structures with collision, a Path3D for each river, road and lake, and a marker for each town and for Spawn.
## x runs east and z south, in metres from the first cell.

const Files = preload("files.gd")
const Ground = preload("ground.gd")
const Plants = preload("plants.gd")
const Water = preload("water.gd")
const STRUCTURE = preload("shaders/structure.gdshader")
## A structure's block has the texture of the first word here that is in its name.
const TEXTURES := {
	"brick": "masonry", "stone": "masonry", "tile": "masonry", "plank": "planks", "oak": "planks", "pine": "planks",
	"path": "gravel", "gravel": "gravel", "farmland": "dirt", "thatch": "bark", "": "snow",
}

## Metres from the camera within which ground, collision, plants and structures are loaded. 0 loads them all.
@export var reach := 0.0
## A Mesh for the name of any species or structure, in place of the plain model.
@export var models := {}
## Whether to build the ground and the plants. Terrain3D has its own.
@export var land := true
## Metres from the camera within which plants are models, and not pictures.
@export var plant_detail := 150.0

var _files := Files.new()
var _cell: float = _files.facts.cell_size
var _quads: int = _files.facts.patches.quads
var _water: Water
var _structures := {} # by patch, their rows of structures.json
var _structure_parts := {} # by model, its mesh and its collision shape
var _patches := {} # the loaded ones, by their places
var _centre := Vector2i.MAX # the patch that the camera was over when all in reach were loaded
var _eye := Vector3.INF # the camera's place when the grass and the plants last followed it


func _ready() -> void:
	var splines := _files.json(_files.facts.splines)
	_water = Water.new()
	_water.name = "Water"
	add_child(_water)
	_water.build(_files, splines.rivers)
	_add_paths(splines)
	_add_places()
	var spawn := Marker3D.new()
	spawn.name = "Spawn"
	spawn.position = Vector3(_files.facts.spawn.x, _files.facts.spawn.y, _files.facts.spawn.z)
	add_child(spawn)
	set_process(land)
	if land:
		_follow(INF)
		return
	for row in int(_files.facts.patches.rows):
		for column in int(_files.facts.patches.columns):
			_water.set_flowing(Vector2i(column, row), true)


func _process(_delta: float) -> void:
	_follow(1)


func _group(title: String) -> Node3D:
	var group := Node3D.new()
	group.name = title
	add_child(group)
	return group


## A path has the other columns and facts of its line as metadata, such as `name`, `width` and `level`.
func _add_path(parent: Node3D, line: Dictionary, closed := false) -> void:
	var path := Path3D.new()
	var curve := Curve3D.new()
	var points: Array[Vector3] = []
	for index in line.x.size():
		points.append(Vector3(line.x[index], line.level if closed else line.y[index], line.z[index]))
	if closed:
		points.append(points[0])
	for index in points.size():
		var ahead := points[mini(index + 1, points.size() - 1)] - points[maxi(index - 1, 0)]
		var handle := Vector3.ZERO if closed else ahead / 6
		curve.add_point(points[index], -handle, handle)
	curve.bake_interval = _cell
	path.curve = curve
	path.name = line.name.validate_node_name()
	for key in line:
		if key not in ["x", "y", "z"]:
			path.set_meta(key, line[key])
	parent.add_child(path, true)


func _add_paths(splines: Dictionary) -> void:
	for kind in splines:
		var group := _group(kind.capitalize())
		for line in splines[kind]:
			_add_path(group, line)
	var lakes := _group("Lakes")
	for lake in _files.json(_files.facts.lakes).lakes:
		_add_path(lakes, {name = lake.name, x = lake.outline.x, z = lake.outline.z, level = lake.level}, true)


## Without a reach, every structure is added here. Otherwise each comes with its patch.
func _add_places() -> void:
	var listed := _files.json(_files.facts.structures)
	var towns := _group("Towns")
	for town in listed.towns:
		var marker := Marker3D.new()
		_name_and_place(marker, town)
		towns.add_child(marker, true)
	var group := _group("Structures")
	for row in listed.structures:
		if land and reach > 0:
			_structures.get_or_add(_place_of(Vector3(row.x, 0, row.z)), []).append(row)
		else:
			group.add_child(_structure(row), true)


## The row's other keys, such as `town` and `markers`, become metadata.
func _name_and_place(node: Node3D, row: Dictionary) -> void:
	node.name = row.name.validate_node_name()
	node.position = Vector3(row.x, row.y, row.z)
	node.rotation_degrees.y = row.get("rotation", 0)
	for key in row:
		if key not in ["x", "y", "z", "rotation"]:
			node.set_meta(key, row[key])


func _textured(mesh: Mesh) -> Mesh:
	for surface in mesh.get_surface_count():
		var plain: BaseMaterial3D = mesh.surface_get_material(surface)
		if plain.emission_enabled or plain.transparency:
			continue
		var word: String = TEXTURES.keys().filter(func(one): return one == "" or one in plain.resource_name)[0]
		mesh.surface_set_material(surface, _files.material(STRUCTURE, {
			paint = _files.colour_of(plain),
			picture = _files.texture("textures/%s_albedo.png" % TEXTURES[word]),
			bump = _files.texture("textures/%s_normal.png" % TEXTURES[word]),
		}))
	return mesh


func _structure(row: Dictionary) -> StaticBody3D:
	if row.model not in _structure_parts:
		var mesh: Mesh = models[row.name] if row.name in models else _textured(_files.meshes(row.model)[0])
		_structure_parts[row.model] = [mesh, mesh.create_trimesh_shape()]
	var body := StaticBody3D.new()
	var collider := CollisionShape3D.new()
	_name_and_place(body, row)
	var shown := MeshInstance3D.new()
	shown.mesh = _structure_parts[row.model][0]
	body.add_child(shown)
	collider.shape = _structure_parts[row.model][1]
	body.add_child(collider)
	return body


func _place_of(point: Vector3) -> Vector2i:
	var last := Vector2i(_files.facts.patches.columns, _files.facts.patches.rows) - Vector2i.ONE
	return Vector2i(Vector2(point.x, point.z) / (_quads * _cell)).clamp(Vector2i.ZERO, last)


func _follow(most: float) -> void:
	var viewport: Viewport = get_viewport()
	if Engine.is_editor_hint():
		viewport = Engine.get_singleton("EditorInterface").get_editor_viewport_3d()
	var camera := viewport.get_camera_3d() if viewport else null
	var eye := to_local(camera.global_position) if camera else Vector3.ZERO
	_load_around(_place_of(eye) if reach > 0 else Vector2i.ZERO, most)
	if eye != _eye:
		_eye = eye
		for patch in _patches.values():
			patch.get_node("Ground").follow(eye)
			if patch.has_node("Plants"):
				patch.get_node("Plants").follow(eye)


## Frees the patches that are out of reach, and loads up to `most` of those within it, nearest first.
func _load_around(centre: Vector2i, most: float) -> void:
	if centre == _centre:
		return
	var limit := reach / (_quads * _cell) + 1 if reach > 0 else INF
	for place in _patches.keys():
		if (place - centre).length() > limit + 1:
			_patches[place].queue_free()
			_patches.erase(place)
			_water.set_flowing(place, false)
	var missing: Array[Vector2i] = []
	var near := int(minf(limit, 1e6))
	for row in range(maxi(centre.y - near, 0), mini(centre.y + near + 1, _files.facts.patches.rows)):
		for column in range(maxi(centre.x - near, 0), mini(centre.x + near + 1, _files.facts.patches.columns)):
			var place := Vector2i(column, row)
			if (place - centre).length() <= limit and place not in _patches:
				missing.append(place)
	missing.sort_custom(func(a, b): return (a - centre).length_squared() < (b - centre).length_squared())
	for index in int(minf(most, missing.size())):
		_patches[missing[index]] = _load_patch(missing[index])
		_eye = Vector3.INF
	_centre = centre if missing.size() <= most else Vector2i.MAX


func _load_patch(place: Vector2i) -> Node3D:
	var patch := _group("Patch_%d_%d" % [place.x, place.y])
	var ground := Ground.new()
	ground.name = "Ground"
	ground.load_patch(_files, place)
	patch.add_child(ground)
	if _files.has(_files.of_patch("plants", place)):
		var plants := Plants.new()
		plants.name = "Plants"
		plants.load_patch(_files, place, models, plant_detail)
		patch.add_child(plants)
	for row in _structures.get(place, []):
		patch.add_child(_structure(row), true)
	_water.set_flowing(place, true)
	return patch
