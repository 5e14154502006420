// A puff of mist that swells, rises and fades, over and over.
shader_type spatial;
render_mode unshaded, skip_vertex_transform, depth_draw_never;

#include "common.gdshaderinc"

varying float age;

void vertex() {
	float own = fract(float(INSTANCE_ID) * 0.618), size = length(MODEL_MATRIX[0].xyz);
	age = fract(0.13 * TIME + own);
	VERTEX = (MODELVIEW_MATRIX * vec4(0.0, 0.4 * age, 0.0, 1.0)).xyz + size * vec3(VERTEX.xy * (0.7 + 0.6 * age), 0.3);
	UV2 = 0.25 * UV + own * vec2(7.0, 3.0);
}

void fragment() {
	ALBEDO = for_output(vec3(0.9, 0.93, 0.96), OUTPUT_IS_SRGB);
	ALPHA = 0.6 * sin(PI * age) * pow(smoothstep(0.5, 0.0, distance(UV, vec2(0.5))), 1.5) * texture(mottle, UV2).r;
}
