@tool
extends Node3D
## All of the water: a mesh for each patch, the open sea beyond them, and mist at the foot of each fall.

const Files = preload("files.gd")
const WATER = preload("shaders/water.gdshader")
const SPRAY = preload("shaders/spray.gdshader")
const HORIZON := 20.0 ## Windows across the open sea.
const LEAST_FALL := 4.0 ## Metres.
const LEAST_SLOPE := 0.7
const PUFFS := 14 ## For each fall.

var _files: Files
var _surfaces := {} # by patch, the material of its water


func build(files: Files, rivers: Array) -> void:
	_files = files
	var side: float = files.facts.patches.quads * files.facts.cell_size
	for file in files.facts.water:
		for mesh in files.meshes(file):
			var middle := mesh.get_aabb().get_center() / side
			var place := Vector2i(floori(middle.x), floori(middle.z))
			for surface in mesh.get_surface_count():
				if mesh.surface_get_material(surface).resource_name == "water":
					_surfaces[place] = _material(Vector2(place) * side)
					mesh.surface_set_material(surface, _surfaces[place])
			_show("Surface", mesh)
	if files.facts.open_sea != null:
		_add_open_sea(files.facts.open_sea)
	_add_spray(rivers)


## Loads a patch's currents and foam, or frees them.
func set_flowing(place: Vector2i, flows: bool) -> void:
	var file := _files.of_patch("flow", place)
	if place in _surfaces and _files.has(file):
		_surfaces[place].set_shader_parameter("flow", ImageTexture.create_from_image(_files.png(file)) if flows else null)
		_surfaces[place].set_shader_parameter("flows", flows)


func _material(corner: Vector2) -> ShaderMaterial:
	return _files.material(WATER, {
		ripples = _files.texture("textures/waves_normal.png"),
		froth = _files.texture("textures/waves_albedo.png"),
		cell_size = _files.facts.cell_size,
		corner = corner,
		depth_is_signed = not RenderingServer.get_rendering_device(),
	})


func _show(title: String, mesh: Mesh) -> void:
	var shown := MeshInstance3D.new()
	shown.name = title
	shown.mesh = mesh
	shown.cast_shadow = GeometryInstance3D.SHADOW_CASTING_SETTING_OFF
	add_child(shown, true)


func _add_open_sea(level: float) -> void:
	var size: Vector2 = Vector2(_files.facts.window.width - 1, _files.facts.window.depth - 1) * _files.facts.cell_size
	var ring := SurfaceTool.new()
	ring.begin(Mesh.PRIMITIVE_TRIANGLE_STRIP)
	ring.set_normal(Vector3.UP)
	for corner in [Vector2(-1, -1), Vector2(1, -1), Vector2(1, 1), Vector2(-1, 1), Vector2(-1, -1)]:
		for half in [size / 2, Vector2.ONE * size.length() * HORIZON / 2]:
			var at: Vector2 = size / 2 + corner * half
			ring.add_vertex(Vector3(at.x, level, at.y))
	ring.set_material(_material(Vector2.ZERO))
	_show("OpenSea", ring.commit())


func _add_spray(rivers: Array) -> void:
	var puffs: Array[Transform3D] = []
	for line in rivers:
		var fallen := 0.0
		for index in range(1, line.x.size()):
			var drop: float = line.y[index - 1] - line.y[index]
			var run := Vector2(line.x[index] - line.x[index - 1], line.z[index] - line.z[index - 1]).length()
			var is_steep := drop > LEAST_SLOPE * run
			fallen += drop if is_steep else 0.0
			if is_steep and index < line.x.size() - 1:
				continue
			var foot := index if is_steep else index - 1
			var width: float = line.width[foot]
			for puff in PUFFS if fallen >= LEAST_FALL else 0:
				var aside := Vector3(width / 2 * sqrt(puff / float(PUFFS)), 0, 0).rotated(Vector3.UP, 2.4 * puff)
				var size := minf(0.6 * fallen, 1.5 * width)
				puffs.append(Transform3D(Basis().scaled(Vector3.ONE * size), Vector3(line.x[foot], line.y[foot], line.z[foot]) + aside))
			fallen = 0.0
	var shown := MultiMeshInstance3D.new()
	shown.name = "Spray"
	shown.multimesh = MultiMesh.new()
	shown.multimesh.transform_format = MultiMesh.TRANSFORM_3D
	shown.multimesh.mesh = QuadMesh.new()
	shown.multimesh.instance_count = puffs.size()
	for index in puffs.size():
		shown.multimesh.set_instance_transform(index, puffs[index])
	shown.material_override = _files.material(SPRAY, {})
	shown.material_override.render_priority = 1 # over the water
	shown.cast_shadow = GeometryInstance3D.SHADOW_CASTING_SETTING_OFF
	add_child(shown)
