@tool
extends StaticBody3D
## One patch of ground, with its collision, its levels of detail and its grass.

const Files = preload("files.gd")
const GROUND = preload("shaders/ground.gdshader")
const GRASS = preload("shaders/grass.gdshader")
## Cells between vertices, at each level of detail.
const STEPS: Array[int] = [1, 2, 4, 12]
## A level is drawn out to this many of its steps.
const STEPS_IN_SIGHT := 500.0
## Metres along each square of grass around the camera. They have equally many tufts.
const LAWNS: Array[float] = [24.0, 90.0]
const TUFTS := 14000
const BLADES := 9

var _box: AABB
var _lawns: Array[MultiMeshInstance3D] = []


func load_patch(files: Files, place: Vector2i) -> void:
	var cell: float = files.facts.cell_size
	position = Vector3(place.x, 0, place.y) * files.facts.patches.quads * cell
	var parts := files.stacked(files.of_patch("file", place), 4)
	var size := parts[0].get_size()
	var bytes := parts[0].get_data()
	var metres := bytes.to_float32_array()
	add_child(_collider(metres, size, cell))
	var low: float = Array(metres).min() - 4 * STEPS[-1] * cell
	_box = AABB(Vector3(0, low, 0), Vector3(size.x * cell, Array(metres).max() + 1 - low, size.y * cell))
	var maps := {
		cell_size = cell,
		corner = Vector2(position.x, position.z),
		heights = ImageTexture.create_from_image(Image.create_from_data(size.x, size.y, false, Image.FORMAT_RF, bytes)),
		maps = files.layered(parts.slice(1)),
		tints = files.layered(files.stacked(files.of_patch("tints", place), files.facts.texture_ids.size())),
	}
	var material := files.material(GROUND, maps.merged(files.shared("materials", _materials.bind(files))))
	for level in STEPS.size():
		var shown := MeshInstance3D.new()
		shown.mesh = files.shared(level, _grid.bind(files.facts.patches.quads, STEPS[level]))
		shown.material_override = material
		shown.custom_aabb = _box
		shown.visibility_range_begin = STEPS[level - 1] * STEPS_IN_SIGHT * cell if level else 0.0
		shown.visibility_range_end = STEPS[level] * STEPS_IN_SIGHT * cell if level < STEPS.size() - 1 else 0.0
		add_child(shown)
	for side in LAWNS:
		var lawn := MultiMeshInstance3D.new()
		lawn.name = "Grass"
		lawn.multimesh = files.shared("tufts", _tufts)
		lawn.material_override = files.material(GRASS, maps.merged({side = side}))
		lawn.custom_aabb = _box
		lawn.cast_shadow = GeometryInstance3D.SHADOW_CASTING_SETTING_OFF
		lawn.visible = false
		_lawns.append(lawn)
		add_child(lawn, true)


## `eye` is the camera's place in the world's node.
func follow(eye: Vector3) -> void:
	for index in LAWNS.size():
		_lawns[index].visible = _box.grow(LAWNS[index] / 2).has_point(eye - position)
		if _lawns[index].visible:
			_lawns[index].material_override.set_shader_parameter("eye", eye - position)


static func _materials(files: Files) -> Dictionary:
	var names: Array = files.facts.texture_ids.keys()
	names.sort_custom(func(a, b): return files.facts.texture_ids[a] < files.facts.texture_ids[b])
	return {
		albedos = files.layered(names.map(func(one): return files.png("textures/%s_albedo.png" % one))),
		bumps = files.layered(names.map(func(one): return files.png("textures/%s_normal.png" % one))),
	}


static func _grid(quads: int, step: int) -> PlaneMesh:
	var grid := PlaneMesh.new()
	grid.size = Vector2.ONE * (quads + 2 * step)
	grid.subdivide_width = roundi(grid.size.x / step) - 1
	grid.subdivide_depth = grid.subdivide_width
	grid.center_offset = Vector3(quads / 2.0, step, quads / 2.0)
	return grid


## Blades that lean outward. The shader places each tuft.
static func _tufts() -> MultiMesh:
	var tuft := SurfaceTool.new()
	tuft.begin(Mesh.PRIMITIVE_TRIANGLES)
	for blade in BLADES:
		var own := fmod(blade * 0.618, 1)
		var foot := Vector3(0.05 * sqrt(blade + 1), 0, 0).rotated(Vector3.UP, 2.4 * blade)
		var half := Vector3(0.011, 0, 0).rotated(Vector3.UP, 4.1 * blade)
		for corner in [foot - half, foot + half, foot * (1.3 + own) + Vector3(0, 1.1 - 0.6 * own, 0)]:
			tuft.set_uv(Vector2(own, signf(corner.y)))
			tuft.set_normal(Vector3.UP)
			tuft.add_vertex(corner)
	var many := MultiMesh.new()
	many.transform_format = MultiMesh.TRANSFORM_3D
	many.mesh = tuft.commit()
	many.instance_count = TUFTS
	for index in TUFTS:
		many.set_instance_transform(index, Transform3D.IDENTITY)
	return many


## A height map's samples are one unit apart and centred, and physics takes only a uniform scale.
static func _collider(metres: PackedFloat32Array, size: Vector2i, cell: float) -> CollisionShape3D:
	var cells := metres.duplicate()
	for index in cells.size() if cell != 1 else 0:
		cells[index] /= cell
	var shape := HeightMapShape3D.new()
	shape.map_width = size.x
	shape.map_depth = size.y
	shape.map_data = cells
	var collider := CollisionShape3D.new()
	collider.shape = shape
	collider.scale = Vector3.ONE * cell
	collider.position = Vector3(size.x - 1, 0, size.y - 1) * cell / 2
	return collider
