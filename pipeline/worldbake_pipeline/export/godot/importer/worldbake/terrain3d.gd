@tool
extends EditorScript
## Makes terrain3d/world.tscn: this export as a Terrain3D node that can be sculpted and painted, with its plants
## and water. Install the Terrain3D add-on, open this script, and choose File > Run.

const Files = preload("files.gd")
const World = preload("world.gd")


func _run() -> void:
	if not ClassDB.class_exists("Terrain3D"):
		push_error("Install the Terrain3D add-on, and reload the project.")
		return
	var scene := build(ClassDB.instantiate)
	if scene:
		EditorInterface.get_resource_filesystem().scan()
		EditorInterface.open_scene_from_path(scene)


## Returns the scene's path. `make` gives an object of one of the add-on's classes by name, so that this script
## loads without the add-on.
static func build(make: Callable) -> String:
	var files := Files.new()
	var facts := files.facts
	var folder := files.folder.path_join("terrain3d")
	if DirAccess.dir_exists_absolute(folder):
		push_error("%s holds an earlier import. Move or delete it first." % folder)
		return ""
	DirAccess.make_dir_recursive_absolute(folder.path_join("data"))
	var root := Node3D.new()
	root.name = "Main"
	var terrain = make.call("Terrain3D")
	terrain.name = "Terrain3D"
	root.add_child(terrain)
	terrain.owner = root
	Engine.get_main_loop().root.add_child(root) # it has no data until it is in a tree
	terrain.data_directory = folder.path_join("data")
	terrain.region_size = int(facts.region_size)
	terrain.material.world_background = 0 # none

	# Some versions take a tile's place in metres and some in cells. They agree until the spacing is set.
	for tile in facts.tiles:
		var images: Array[Image] = [_floats(files, tile.height), _floats(files, tile.control), files.png(tile.colour)]
		images[2].convert(Image.FORMAT_RGBA8)
		terrain.data.import_images(images, Vector3(tile.import_cell.x, 0, tile.import_cell.z), 0.0, facts.import_scale)
	terrain.vertex_spacing = facts.vertex_spacing

	var corner: Dictionary = facts.tiles[0].import_position
	var placing := Transform3D(Basis.from_scale(Vector3.ONE * facts.import_scale), Vector3(corner.x, 0, corner.z))
	terrain.assets = make.call("Terrain3DAssets")
	_add_textures(terrain, make, facts, folder)
	_add_plants(terrain, make, files, folder, placing)
	terrain.data.save_directory(terrain.data_directory)

	Engine.get_main_loop().root.remove_child(root)
	var water := World.new()
	water.name = "Water"
	water.land = false
	water.transform = placing
	root.add_child(water)
	water.owner = root
	var path := folder.path_join("world.tscn")
	_saved(_packed(root), path)
	return path


static func _floats(files: Files, name: String) -> Image:
	var image := Image.load_from_file(ProjectSettings.globalize_path(files.folder.path_join(name)))
	image.convert(Image.FORMAT_RF)
	return image


static func _saved(resource: Resource, path: String) -> Resource:
	ResourceSaver.save(resource, path)
	return load(path)


static func _packed(root: Node) -> PackedScene:
	var scene := PackedScene.new()
	scene.pack(root)
	root.free()
	return scene


static func _flat(colour: Color, path: String) -> Texture2D:
	var image := Image.create_empty(64, 64, true, Image.FORMAT_RGBA8)
	image.fill(colour)
	return _saved(ImageTexture.create_from_image(image), path)


## They are white, so the colour map shows through until they are replaced.
static func _add_textures(terrain, make: Callable, facts: Dictionary, folder: String) -> void:
	var white := _flat(Color.WHITE, folder.path_join("white.res"))
	var level := _flat(Color(0.5, 0.5, 1.0), folder.path_join("level.res"))
	var setter := "set_texture_asset" if terrain.assets.has_method("set_texture_asset") else "set_texture"
	for material in facts.texture_ids:
		var texture = make.call("Terrain3DTextureAsset")
		texture.name = material
		texture.albedo_texture = white
		texture.normal_texture = level
		terrain.assets.call(setter, int(facts.texture_ids[material]), texture)


static func _add_plants(terrain, make: Callable, files: Files, folder: String, placing: Transform3D) -> void:
	var found := {}
	files.each_instance(func(species, placed): found.get_or_add(species, []).append(placing * placed))
	var id := 0
	for model in files.facts.models:
		if model.species not in found:
			continue
		var root := Node3D.new() # the add-on looks for meshes under a scene's root
		var shown := MeshInstance3D.new()
		root.name = model.species
		shown.mesh = files.meshes(model.file)[0]
		root.add_child(shown, true)
		shown.owner = root
		var asset = make.call("Terrain3DMeshAsset")
		asset.name = model.species
		asset.scene_file = _saved(_packed(root), folder.path_join(model.species + ".tscn"))
		terrain.assets.set_mesh_asset(id, asset)
		var transforms: Array[Transform3D] = []
		transforms.assign(found[model.species])
		terrain.instancer.add_transforms(id, transforms)
		id += 1
