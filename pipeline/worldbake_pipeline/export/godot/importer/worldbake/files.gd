@tool
extends RefCounted
## Reads the export that this script's folder lies in. No file needs to have been imported.

var folder: String = get_script().resource_path.get_base_dir().get_base_dir()
var facts: Dictionary = json("worldbake-export.json")
var _shared := {}


## What `make` returns, which is made once for each key.
func shared(key: Variant, make: Callable) -> Variant:
	if key not in _shared:
		_shared[key] = make.call()
	return _shared[key]


func has(name: String) -> bool:
	return FileAccess.file_exists(folder.path_join(name))


## The name of one of a patch's files.
func of_patch(kind: String, place: Vector2i) -> String:
	return facts.patches[kind].format({column = place.x, row = place.y})


func json(name: String) -> Dictionary:
	return JSON.parse_string(FileAccess.get_file_as_string(folder.path_join(name)))


func png(name: String) -> Image:
	var image := Image.new()
	image.load_png_from_buffer(FileAccess.get_file_as_bytes(folder.path_join(name)))
	return image


## The parts of a picture that has several, one under another.
func stacked(name: String, count: int) -> Array[Image]:
	var picture := png(name)
	var size := Vector2i(picture.get_width(), roundi(picture.get_height() / float(count)))
	var parts: Array[Image] = []
	for part in count:
		parts.append(picture.get_region(Rect2i(Vector2i(0, part * size.y), size)))
	return parts


func layered(images: Array) -> Texture2DArray:
	var layers: Array[Image] = []
	for image in images:
		image.generate_mipmaps()
		layers.append(image)
	var array := Texture2DArray.new()
	array.create_from_images(layers)
	return array


func texture(name: String) -> Texture2D:
	if name not in _shared:
		var image := png(name)
		image.generate_mipmaps()
		_shared[name] = ImageTexture.create_from_image(image)
	return _shared[name]


func material(shader: Shader, parameters: Dictionary) -> ShaderMaterial:
	var made := ShaderMaterial.new()
	made.shader = shader
	made.set_shader_parameter("mottle", texture("textures/noise.png"))
	for key in parameters:
		made.set_shader_parameter(key, parameters[key])
	return made


## As sRGB in a vector, which no renderer converts.
func colour_of(plain: BaseMaterial3D) -> Vector3:
	return Vector3(plain.albedo_color.r, plain.albedo_color.g, plain.albedo_color.b)


func meshes(name: String) -> Array[Mesh]:
	var state := GLTFState.new()
	GLTFDocument.new().append_from_buffer(FileAccess.get_file_as_bytes(folder.path_join(name)), "", state)
	var found: Array[Mesh] = []
	for mesh in state.get_meshes():
		found.append(mesh.mesh.get_mesh())
	return found


## Calls `visit` with the species and the Transform3D of each tree, bush, cactus and boulder.
func each_instance(visit: Callable) -> void:
	if not facts.has("instances"):
		return
	var file := FileAccess.open(folder.path_join(facts.instances.file), FileAccess.READ)
	file.get_line()
	while file.get_position() < file.get_length():
		var row := file.get_line().split(",")
		var turned := Basis(Vector3.UP, deg_to_rad(float(row[5]))).scaled(Vector3.ONE * float(row[4]))
		visit.call(row[0], Transform3D(turned, Vector3(float(row[1]), float(row[2]), float(row[3]))))
