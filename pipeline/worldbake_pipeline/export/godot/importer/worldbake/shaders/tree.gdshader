// A part of a plant's model. UV2.x is the share of the sky that it sees.
shader_type spatial;
render_mode cull_disabled;

#include "common.gdshaderinc"
#include "plant.gdshaderinc"

uniform vec3 paint;
uniform bool is_foliage;

void vertex() {
	vec3 foot = MODEL_MATRIX[3].xyz;
	shade = UV2.x * (is_foliage ? natural(paint) * own_shade(foot) : mix(paint, vec3(paint.g), 0.4));
	if (is_foliage) {
		VERTEX += 0.05 * sin(1.6 * TIME + VERTEX.yzx * 1.3 + foot.x);
	}
	VERTEX *= float(is_near(foot, MAIN_CAM_INV_VIEW_MATRIX[3].xyz));
}

void fragment() {
	vec4 texel = texture(picture, UV);
	float facing = abs(dot(normalize(cross(dFdx(VERTEX), dFdy(VERTEX))), VIEW)); // a card seen edge on is a streak
	ALBEDO = for_output(shade * texel.rgb / GREY, OUTPUT_IS_SRGB);
	ALPHA = is_foliage ? coverage(texel.a, fwidth(UV) * 256.0) * smoothstep(0.05, 0.3, facing) : 1.0;
	ALPHA_SCISSOR_THRESHOLD = 0.5;
	NORMAL = FRONT_FACING ? NORMAL : -NORMAL; // both sides of a card are lit as the crown is
	BACKLIGHT = vec3(is_foliage ? 0.3 : 0.0);
	ROUGHNESS = 1.0;
	SPECULAR = 0.0;
}
