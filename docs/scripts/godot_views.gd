# Draws the main scene from each of the views in views.json.
extends SceneTree


func _initialize() -> void:
	var task: Dictionary = JSON.parse_string(FileAccess.get_file_as_string("res://views.json"))
	var frame := SubViewport.new()
	frame.size = Vector2i(task.size[0], task.size[1])
	frame.msaa_3d = Viewport.MSAA_4X
	frame.add_child(load("res://world.tscn").instantiate())
	root.add_child(frame)
	var camera: Camera3D = frame.get_node("Main/Camera")
	camera.fov = 48
	await process_frame
	for title in task.views:
		var view: Array = task.views[title]
		camera.look_at_from_position(Vector3(view[0], view[1], view[2]), Vector3(view[3], view[4], view[5]))
		for _frame in 3:
			await physics_frame
			await process_frame
		frame.render_target_update_mode = SubViewport.UPDATE_ONCE
		await RenderingServer.frame_post_draw
		frame.get_texture().get_image().save_png("res://%s.png" % title)
	quit()
