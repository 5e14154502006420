@tool
extends Node3D
## Builds the exported world under this node, in the editor and in the game: ground with collision, water, plants,
## structures with collision, a Path3D for each river, road and lake, and a marker for each town and for Spawn.
## x runs east and z south, in metres from the first cell.

const Files = preload("files.gd")
const GROUND = preload("ground.gdshader")
## Cells between vertices, at each level of detail.
const STEPS: Array[int] = [1, 2, 4, 12]
## A level is drawn out to this many of its steps.
const STEPS_IN_SIGHT := 500.0

## Metres from the camera within which ground, collision, plants and structures are loaded. 0 loads them all.
@export var reach := 0.0
## A Mesh for the name of any species or structure, in place of the plain model.
@export var models := {}
## Whether to build the ground and the plants. Terrain3D has its own.
@export var land := true

var _files := Files.new()
var _cell: float = _files.facts.cell_size
var _quads: int = _files.facts.patches.quads
var _grids: Array[PlaneMesh] = []
var _plain_models := {}
var _plants := {} # by patch and then by species, an array of transforms
var _structures := {} # by patch, their rows of structures.json
var _structure_parts := {} # by model, its mesh and its collision shape
var _patches := {} # the loaded ones, by their places
var _centre := Vector2i.MAX # the patch that the camera was over when all in reach were loaded


func _ready() -> void:
	var water := _group("Water")
	for file in _files.facts.water:
		for mesh in _files.meshes(file):
			_show(water, mesh).cast_shadow = GeometryInstance3D.SHADOW_CASTING_SETTING_OFF
	_add_paths()
	_add_places()
	var spawn := Marker3D.new()
	spawn.name = "Spawn"
	spawn.position = Vector3(_files.facts.spawn.x, _files.facts.spawn.y, _files.facts.spawn.z)
	add_child(spawn)
	set_process(land and reach > 0)
	if land:
		_prepare()
		_follow(INF)


func _process(_delta: float) -> void:
	_follow(1)


func _group(title: String) -> Node3D:
	var group := Node3D.new()
	group.name = title
	add_child(group)
	return group


func _show(parent: Node3D, mesh: Mesh) -> MeshInstance3D:
	var shown := MeshInstance3D.new()
	shown.mesh = mesh
	parent.add_child(shown)
	return shown


## A path has the other columns and facts of its line as metadata, such as `width` and `level`.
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
	path.name = line.get("name", "lake").validate_node_name()
	for key in line:
		if key not in ["x", "y", "z", "name"]:
			path.set_meta(key, line[key])
	parent.add_child(path, true)


func _add_paths() -> void:
	var splines := _files.json(_files.facts.splines)
	for kind in splines:
		var group := _group(kind.capitalize())
		for line in splines[kind]:
			_add_path(group, line)
	var lakes := _group("Lakes")
	for lake in _files.json(_files.facts.lakes).lakes:
		_add_path(lakes, {x = lake.outline.x, z = lake.outline.z, level = lake.level}, true)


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


func _structure(row: Dictionary) -> StaticBody3D:
	if row.model not in _structure_parts:
		var mesh: Mesh = models[row.name] if row.name in models else _files.meshes(row.model)[0]
		_structure_parts[row.model] = [mesh, mesh.create_trimesh_shape()]
	var body := StaticBody3D.new()
	var collider := CollisionShape3D.new()
	_name_and_place(body, row)
	_show(body, _structure_parts[row.model][0])
	collider.shape = _structure_parts[row.model][1]
	body.add_child(collider)
	return body


func _place_of(point: Vector3) -> Vector2i:
	var last := Vector2i(_files.facts.patches.columns, _files.facts.patches.rows) - Vector2i.ONE
	return Vector2i(Vector2(point.x, point.z) / (_quads * _cell)).clamp(Vector2i.ZERO, last)


func _prepare() -> void:
	for step in STEPS:
		var grid := PlaneMesh.new()
		grid.size = Vector2.ONE * (_quads + 2 * step)
		grid.subdivide_width = roundi(grid.size.x / step) - 1
		grid.subdivide_depth = grid.subdivide_width
		grid.center_offset = Vector3(_quads / 2.0, step, _quads / 2.0)
		_grids.append(grid)
	for model in _files.facts.models:
		_plain_models[model.species] = _files.meshes(model.file)[0]
	_files.each_instance(_keep_plant)


func _keep_plant(species: String, placed: Transform3D) -> void:
	_plants.get_or_add(_place_of(placed.origin), {}).get_or_add(species, []).append(placed)


## Frees the patches that are out of reach, and loads up to `most` of those within it, nearest first.
func _follow(most: float) -> void:
	var viewport: Viewport = get_viewport()
	if Engine.is_editor_hint():
		viewport = Engine.get_singleton("EditorInterface").get_editor_viewport_3d()
	var camera := viewport.get_camera_3d() if viewport else null
	var centre := _place_of(to_local(camera.global_position) if camera else Vector3.ZERO)
	if centre == _centre:
		return
	var limit := reach / (_quads * _cell) + 1 if reach > 0 else INF
	for place in _patches.keys():
		if (place - centre).length() > limit + 1:
			_patches[place].queue_free()
			_patches.erase(place)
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
	_centre = centre if missing.size() <= most else Vector2i.MAX


func _load_patch(place: Vector2i) -> Node3D:
	# The picture has three parts, one under another: the bytes of 32-bit heights, colours and normals.
	var picture := _files.png(_files.facts.patches.file.format({column = place.x, row = place.y}))
	var size := Vector2i(picture.get_width(), roundi(picture.get_height() / 3.0))
	var bytes := picture.get_region(Rect2i(Vector2i.ZERO, size)).get_data()
	var material := ShaderMaterial.new()
	material.shader = GROUND
	material.set_shader_parameter("cell_size", _cell)
	var heights := Image.create_from_data(size.x, size.y, false, Image.FORMAT_RF, bytes)
	material.set_shader_parameter("heights", ImageTexture.create_from_image(heights))
	for part in [1, 2]:
		var image := picture.get_region(Rect2i(Vector2i(0, part * size.y), size))
		image.generate_mipmaps()
		material.set_shader_parameter("colours" if part == 1 else "normals", ImageTexture.create_from_image(image))

	var patch := _group("Patch_%d_%d" % [place.x, place.y])
	var ground := StaticBody3D.new()
	ground.position = Vector3(place.x, 0, place.y) * _quads * _cell
	var metres := bytes.to_float32_array()
	var collider := _collider(metres, size)
	ground.add_child(collider)
	var low: float = Array(metres).min() - 4 * STEPS[-1] * _cell
	var box := AABB(Vector3(0, low, 0), Vector3(size.x * _cell, Array(metres).max() - low, size.y * _cell))
	for level in STEPS.size():
		var shown := _show(ground, _grids[level])
		shown.material_override = material
		shown.custom_aabb = box
		shown.visibility_range_begin = STEPS[level - 1] * STEPS_IN_SIGHT * _cell if level else 0.0
		shown.visibility_range_end = STEPS[level] * STEPS_IN_SIGHT * _cell if level < STEPS.size() - 1 else 0.0
	patch.add_child(ground)
	for species in _plants.get(place, {}):
		patch.add_child(_planted(species, _plants[place][species]))
	for row in _structures.get(place, []):
		patch.add_child(_structure(row), true)
	return patch


## A height map's samples are one unit apart and centred, and physics takes only a uniform scale.
func _collider(metres: PackedFloat32Array, size: Vector2i) -> CollisionShape3D:
	var cells := metres.duplicate()
	for index in cells.size() if _cell != 1 else 0:
		cells[index] /= _cell
	var shape := HeightMapShape3D.new()
	shape.map_width = size.x
	shape.map_depth = size.y
	shape.map_data = cells
	var collider := CollisionShape3D.new()
	collider.shape = shape
	collider.scale = Vector3.ONE * _cell
	collider.position = Vector3(size.x - 1, 0, size.y - 1) * _cell / 2
	return collider


func _planted(species: String, transforms: Array) -> MultiMeshInstance3D:
	var many := MultiMesh.new()
	many.transform_format = MultiMesh.TRANSFORM_3D
	many.mesh = models.get(species, _plain_models[species])
	many.instance_count = transforms.size()
	for index in transforms.size():
		many.set_instance_transform(index, transforms[index])
	var shown := MultiMeshInstance3D.new()
	shown.name = species
	shown.multimesh = many
	shown.visibility_range_end = 4 * STEPS_IN_SIGHT * _cell
	return shown
