extends Camera3D
## Flies with W, A, S, D, Q and E, faster with Shift, and looks around while the right mouse button is down.

@export var speed := 60.0 ## Metres a second.


func _process(delta: float) -> void:
	var way := Vector3(_axis(KEY_A, KEY_D), _axis(KEY_Q, KEY_E), _axis(KEY_W, KEY_S))
	position += basis * way * speed * delta * (5.0 if Input.is_key_pressed(KEY_SHIFT) else 1.0)


func _unhandled_input(event: InputEvent) -> void:
	if event is InputEventMouseMotion and event.button_mask & MOUSE_BUTTON_MASK_RIGHT:
		rotation.y -= event.relative.x * 0.004
		rotation.x = clampf(rotation.x - event.relative.y * 0.004, -1.55, 1.55)


func _axis(less: Key, more: Key) -> float:
	return float(Input.is_physical_key_pressed(more)) - float(Input.is_physical_key_pressed(less))
