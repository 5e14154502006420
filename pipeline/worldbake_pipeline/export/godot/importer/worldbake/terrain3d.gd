@tool
extends EditorScript
## Makes terrain3d/world.tscn: this export as a Terrain3D node that can be sculpted and painted, with its plants
## and water. Install the Terrain3D add-on, open this script, and choose File > Run.

const Files = preload("files.gd")
const Plants = preload("plants.gd")
const World = preload("world.gd")
const NEUTRAL := 128 ## The colour map's alpha that leaves a texture's roughness as it is.
const GREY := 0.7 ## The mean of each colour texture.
const TILES := {rock = 12.0} ## Metres along a texture, where that is not TILE.
const TILE := 2.6
## Metres within which a plant is its model, and then its picture. The add-on's own limit is 128 m.
const DETAIL := 150.0
const IN_SIGHT := 2000.0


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
		var images: Array[Image] = [_floats(files, tile.height), _floats(files, tile.control), _colours(files, tile.colour)]
		terrain.data.import_images(images, Vector3(tile.import_cell.x, 0, tile.import_cell.z), 0.0, facts.import_scale)
	terrain.vertex_spacing = facts.vertex_spacing

	var corner: Dictionary = facts.tiles[0].import_position
	var placing := Transform3D(Basis.from_scale(Vector3.ONE * facts.import_scale), Vector3(corner.x, 0, corner.z))
	terrain.assets = make.call("Terrain3DAssets")
	_add_textures(terrain, make, files, folder)
	_add_plants(terrain, make, files, folder, placing)
	terrain.assets.save(folder.path_join("assets.tres")) # or it warns at each run, and cannot free their textures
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


static func _colours(files: Files, name: String) -> Image:
	var image := files.png(name)
	image.convert(Image.FORMAT_RGBA8)
	var bytes := image.get_data()
	for alpha in range(3, bytes.size(), 4):
		bytes[alpha] = NEUTRAL
	return Image.create_from_data(image.get_width(), image.get_height(), false, Image.FORMAT_RGBA8, bytes)


## They are grey, and the colour map tints them.
static func _add_textures(terrain, make: Callable, files: Files, folder: String) -> void:
	var setter := "set_texture_asset" if terrain.assets.has_method("set_texture_asset") else "set_texture"
	for material in files.facts.texture_ids:
		var texture = make.call("Terrain3DTextureAsset")
		texture.name = material
		for kind in ["albedo", "normal"]:
			var title := "%s_%s" % [material, kind]
			texture.set(kind + "_texture", _saved(files.texture("textures/%s.png" % title), folder.path_join(title + ".res")))
		texture.albedo_color = Color(1 / GREY, 1 / GREY, 1 / GREY)
		texture.uv_scale = 1 / TILES.get(material, TILE)
		texture.detiling_rotation = 0.0 if material == "rock" else 0.2
		terrain.assets.call(setter, int(files.facts.texture_ids[material]), texture)


static func _add_plants(terrain, make: Callable, files: Files, folder: String, placing: Transform3D) -> void:
	var found := {}
	files.each_instance(func(species, placed): found.get_or_add(species, []).append(placing * placed))
	var id := 0
	for species in found:
		var root := Node3D.new() # the add-on looks for meshes under a scene's root, and orders them by these names
		root.name = species
		for mesh in [Plants.model(files, species, 2 * IN_SIGHT), Plants.card(files, species, 0)]:
			var shown := MeshInstance3D.new()
			shown.name = "LOD%d" % root.get_child_count()
			shown.mesh = mesh
			root.add_child(shown)
			shown.owner = root
		var asset = make.call("Terrain3DMeshAsset")
		asset.name = species
		asset.scene_file = _saved(_packed(root), folder.path_join(species + ".scn"))
		asset.lod0_range = DETAIL # after the scene, which resets them
		asset.lod1_range = IN_SIGHT
		terrain.assets.set_mesh_asset(id, asset)
		var transforms: Array[Transform3D] = []
		transforms.assign(found[species])
		terrain.instancer.add_transforms(id, transforms)
		id += 1
