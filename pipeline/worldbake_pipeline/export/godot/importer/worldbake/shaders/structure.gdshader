// A plain colour with a texture, laid along the axis that each face looks down.
shader_type spatial;

#include "common.gdshaderinc"

const float TILE = 3.0; // metres along a texture

uniform vec3 paint;
uniform sampler2D picture : filter_linear_mipmap_anisotropic, repeat_enable;
uniform sampler2D bump : filter_linear_mipmap, repeat_enable;

void vertex() {
	TANGENT = abs(NORMAL.y) > 0.7 ? vec3(1.0, 0.0, 0.0) : abs(NORMAL.x) > abs(NORMAL.z) ? vec3(0.0, 0.0, 1.0) : vec3(1.0, 0.0, 0.0);
	BINORMAL = abs(NORMAL.y) > 0.7 ? vec3(0.0, 0.0, -1.0) : vec3(0.0, 1.0, 0.0);
	UV = vec2(dot(VERTEX, TANGENT), -dot(VERTEX, BINORMAL)) / TILE;
}

void fragment() {
	float stains = 0.75 + 0.35 * texture(mottle, UV / 9.0).r;
	ALBEDO = for_output(paint * stains * texture(picture, UV).rgb / GREY, OUTPUT_IS_SRGB);
	NORMAL_MAP = texture(bump, UV).rgb;
	ROUGHNESS = 1.0;
	SPECULAR = 0.0;
}
