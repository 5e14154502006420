extends Camera3D
## Flies with W, A, S, D, Q and E, faster with Shift, and looks around while the right mouse button is down.
## Space puts it at a walker's eyes, on the ground below or else at the spawn.

const EYES := 1.7 ## Metres over the ground.

@export var speed := 60.0 ## The most metres a second. It is slower near the ground.

var _height := INF # over the ground


func _physics_process(_delta: float) -> void:
	var down := PhysicsRayQueryParameters3D.create(global_position, global_position + Vector3.DOWN * far)
	var hit := get_world_3d().direct_space_state.intersect_ray(down)
	_height = global_position.y - hit.position.y if hit else INF
	if hit:
		near = clampf(_height / 8, 0.2, far / 2000) # as far out as it can be, for the precision of depths
	if Input.is_physical_key_pressed(KEY_SPACE):
		global_position = (hit.position if hit else $"../World/Spawn".global_position) + Vector3.UP * EYES


func _process(delta: float) -> void:
	var way := Vector3(_axis(KEY_A, KEY_D), _axis(KEY_Q, KEY_E), _axis(KEY_W, KEY_S))
	position += basis * way * minf(speed, 4 + 2 * _height) * delta * (5.0 if Input.is_key_pressed(KEY_SHIFT) else 1.0)


func _unhandled_input(event: InputEvent) -> void:
	if event is InputEventMouseMotion and event.button_mask & MOUSE_BUTTON_MASK_RIGHT:
		rotation.y -= event.relative.x * 0.004
		rotation.x = clampf(rotation.x - event.relative.y * 0.004, -1.55, 1.55)


func _axis(less: Key, more: Key) -> float:
	return float(Input.is_physical_key_pressed(more)) - float(Input.is_physical_key_pressed(less))
