# Draws the main scene from straight above, with a pixel for each cell: first as it is, and then without its plants.
extends SceneTree


func _initialize() -> void:
	var facts: Dictionary = JSON.parse_string(FileAccess.get_file_as_string("res://worldbake-export.json"))
	var view := SubViewport.new()
	view.size = Vector2i(facts.window.width, facts.window.depth)
	view.render_target_update_mode = SubViewport.UPDATE_ALWAYS
	view.add_child(load("res://world.tscn").instantiate())
	root.add_child(view)
	view.get_node("Main/Sun").shadow_enabled = false
	var camera: Camera3D = view.get_node("Main/Camera")
	camera.set_orthogonal(view.size.y * facts.cell_size, 1, 2000)
	camera.rotation_degrees = Vector3(-90, 0, 0)
	camera.position = Vector3(view.size.x - 1, 400, view.size.y - 1) * facts.cell_size / 2
	for name in ["planted", "bare"]:
		await process_frame
		await RenderingServer.frame_post_draw
		view.get_texture().get_image().save_png("res://%s.png" % name)
		for plants in view.find_children("*", "MultiMeshInstance3D", true, false):
			plants.hide()
	quit()
