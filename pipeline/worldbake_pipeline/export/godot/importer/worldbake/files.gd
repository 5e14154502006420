@tool
extends RefCounted
## Reads the export that this script's folder lies in. No file needs to have been imported.

var folder: String = get_script().resource_path.get_base_dir().get_base_dir()
var facts: Dictionary = json("worldbake-export.json")


func json(name: String) -> Dictionary:
	return JSON.parse_string(FileAccess.get_file_as_string(folder.path_join(name)))


func png(name: String) -> Image:
	var image := Image.new()
	image.load_png_from_buffer(FileAccess.get_file_as_bytes(folder.path_join(name)))
	return image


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
