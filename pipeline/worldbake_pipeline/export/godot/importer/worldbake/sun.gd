extends DirectionalLight3D
## The scene's energy suits the Compatibility renderer, which draws a light that casts shadows much too bright.

const GAIN := 2.5 ## In the other renderers.


func _ready() -> void:
	if RenderingServer.get_rendering_device():
		light_energy *= GAIN
