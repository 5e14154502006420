# Runs the Terrain3D importer on stand-ins that have the add-on's names, and saves what they were given.
extends SceneTree

var report := {tiles = [], plants = {}, textures = {}, in_sight = []}


class Data:
	var terrain: Node

	func import_images(images: Array[Image], place: Vector3, offset: float, scale: float) -> void:
		var number: int = terrain.report.tiles.size()
		for map in images.size():
			FileAccess.open("res://map_%d_%d.bin" % [number, map], FileAccess.WRITE).store_buffer(images[map].get_data())
		var size := images[0].get_size()
		terrain.report.tiles.append([place.x, place.z, size.x, size.y, terrain.vertex_spacing, offset, scale])

	func save_directory(directory: String) -> void:
		terrain.report.saved = [directory, terrain.region_size, terrain.vertex_spacing]

	func add_transforms(id: int, transforms: Array[Transform3D]) -> void:
		var asset: Asset = terrain.assets.meshes[id]
		var scene := asset.scene_file.instantiate()
		assert(scene.find_children("*", "MeshInstance3D").map(func(one): return one.name) == [&"LOD0", &"LOD1"])
		terrain.report.in_sight.append(asset.lod1_range)
		scene.free()
		terrain.report.plants[asset.name] = transforms.map(func(one): return [one.origin.x, one.origin.y, one.origin.z])


class Asset:
	var name: String
	var albedo_texture: Texture2D
	var normal_texture: Texture2D
	var albedo_color: Color
	var uv_scale: float
	var detiling_rotation: float
	var lod0_range: float
	var lod1_range: float
	var scene_file: PackedScene:
		set(scene): # the add-on resets the ranges here
			scene_file = scene
			lod0_range = 32
			lod1_range = 128


class Assets:
	var meshes := {}
	var textures := {}
	var report: Dictionary

	func save(path: String) -> void:
		report.assets = path

	func set_texture(id: int, texture: Asset) -> void:
		textures[texture.name] = id

	func set_mesh_asset(id: int, mesh: Asset) -> void:
		meshes[id] = mesh


func _initialize() -> void:
	await process_frame
	var terrain := GDScript.new()
	terrain.source_code = "extends Node3D\nvar report; var data; var instancer; var assets; var data_directory\n"
	terrain.source_code += "var region_size := 256; var vertex_spacing := 1.0; var material := {}"
	terrain.reload()
	var make := func(kind: String):
		if kind == "Terrain3DAssets":
			var assets := Assets.new()
			assets.report = report
			report.textures = assets.textures
			return assets
		if kind != "Terrain3D":
			return Asset.new()
		var node = terrain.new()
		node.report = report
		node.data = Data.new()
		node.data.terrain = node
		node.instancer = node.data
		return node
	var scene: Node = load(load("res://worldbake/terrain3d.gd").build(make)).instantiate()
	root.add_child(scene)
	var water: Node3D = scene.get_node("Water")
	report.water = [water.position.x, water.position.z, water.get_children().map(func(child): return child.name)]
	FileAccess.open("res://report.json", FileAccess.WRITE).store_string(JSON.stringify(report))
	quit()
