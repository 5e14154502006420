// A plant's picture, turned to the camera or to the sun that casts its shadow, and lit as a ball.
shader_type spatial;
render_mode cull_disabled, skip_vertex_transform;

#include "common.gdshaderinc"
#include "plant.gdshaderinc"

uniform float side; // metres along the picture

void vertex() {
	vec3 foot = MODEL_MATRIX[3].xyz;
	float size = side * length(MODEL_MATRIX[1].xyz) * float(!is_near(foot, MAIN_CAM_INV_VIEW_MATRIX[3].xyz));
	vec3 up = mat3(VIEW_MATRIX) * vec3(0.0, 1.0, 0.0), right = vec3(1.0, 0.0, 0.0);
	// From above it leans back about its middle, or it would be seen edge on.
	vec3 leaning = normalize(mix(up, vec3(0.0, 1.0, 0.0), abs(up.z)));
	vec2 across = VERTEX.xy * vec2(own_number(foot) < 0.5 ? 1.0 : -1.0, 1.0);
	VERTEX = (VIEW_MATRIX * vec4(foot, 1.0)).xyz + size * (0.48 * up + across.x * right + across.y * leaning);
	UV2 = across;
	shade = own_shade(foot);
}

void fragment() {
	vec4 texel = texture(picture, clamp(UV, 0.01, 0.99));
	ALBEDO = for_output(0.88 * shade * natural(texel.rgb), OUTPUT_IS_SRGB);
	ALPHA = coverage(texel.a, fwidth(UV) * 128.0);
	ALPHA_SCISSOR_THRESHOLD = 0.5;
	NORMAL = normalize(vec3(2.6 * UV2 - vec2(0.0, 0.3), 0.5) + mat3(VIEW_MATRIX) * vec3(0.0, 0.55, 0.0));
	BACKLIGHT = vec3(0.2);
	ROUGHNESS = 1.0;
	SPECULAR = 0.0;
}
