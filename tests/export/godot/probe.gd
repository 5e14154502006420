# Runs the project's main scene, casts the rays that probe.json lists, and reports what is there.
extends SceneTree


func _initialize() -> void:
	var task: Dictionary = JSON.parse_string(FileAccess.get_file_as_string("res://probe.json"))
	var main: Node = load(ProjectSettings.get_setting("application/run/main_scene")).instantiate()
	var world: Node3D = main.get_node("World")
	if task.has("reach"):
		world.reach = task.reach
	root.add_child(main)
	await process_frame
	if task.get("without_structures"):
		world.get_node("Structures").free()
	var report := {hits = [], water = 0, plants = {}, paths = {}}
	for view in task.views:
		await process_frame
		if view.has("camera"):
			main.get_node("Camera").position = Vector3(view.camera[0], 0, view.camera[1])
		for frame in 8:
			await process_frame
			await physics_frame
		var hits := []
		for point in view.points:
			var ray := PhysicsRayQueryParameters3D.create(Vector3(point[0], 900, point[1]), Vector3(point[0], -900, point[1]))
			var hit := world.get_world_3d().direct_space_state.intersect_ray(ray)
			hits.append(hit.position.y if hit else null)
		report.hits.append(hits)
	for shown in world.get_node("Water").find_children("Surface*", "", false, false):
		report.water += shown.mesh.get_faces().size() / 3
	for plants in world.find_children("Plants", "", true, false):
		for shown in plants.find_children("*", "MultiMeshInstance3D", false, false):
			report.plants[shown.name] = report.plants.get(shown.name, 0) + shown.multimesh.instance_count
	for path in world.find_children("*", "Path3D", true, false):
		var start: Vector3 = path.curve.get_point_position(0)
		report.paths.get_or_add(path.get_parent().name, []).append([start.x, start.y, start.z, path.get_meta("width", []), path.get_meta("name")])
	var spawn: Vector3 = world.get_node("Spawn").position
	report.spawn = [spawn.x, spawn.y, spawn.z]
	FileAccess.open("res://report.json", FileAccess.WRITE).store_string(JSON.stringify(report))
	quit()
