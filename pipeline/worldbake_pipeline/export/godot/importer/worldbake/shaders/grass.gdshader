// Tufts in a square that wraps around the camera, so that each stays put as it moves. UV.y runs up a blade, and UV.x
// is a number of its own.
shader_type spatial;
render_mode cull_disabled, skip_vertex_transform;

#include "common.gdshaderinc"
#include "patch.gdshaderinc"

uniform vec3 eye; // metres from the patch's corner
uniform float side; // metres along the square

varying vec3 colour;

float height_at(vec2 cell) {
	ivec2 at = ivec2(cell);
	vec2 share = fract(cell);
	float east = texelFetch(heights, at + ivec2(1, 0), 0).r, south = texelFetch(heights, at + ivec2(0, 1), 0).r;
	if (share.x + share.y < 1.0) {
		float own = texelFetch(heights, at, 0).r;
		return own + (east - own) * share.x + (south - own) * share.y;
	}
	float far = texelFetch(heights, at + 1, 0).r;
	return far + (south - far) * (1.0 - share.x) + (east - far) * (1.0 - share.y);
}

void vertex() {
	// Tufts lie on an even sequence, each turned and sized by its number.
	vec3 own = fract(float(INSTANCE_ID) * vec3(0.7548777, 0.5698403, 0.618034));
	vec3 random = fract(sin(own * 91.7 + own.yzx * 47.3) * 437.5);
	vec2 foot = eye.xz + (fract(own.xy + 0.01 * random.xy - (eye.xz + corner) / side) - 0.5) * side;
	vec2 cell = foot / cell_size, last = vec2(textureSize(heights, 0)) - 1.0, place = foot + corner;
	bool inside = all(greaterThanEqual(cell, vec2(0.0))) && all(lessThan(cell, last));
	cell = clamp(cell, vec2(0.0), last - 0.001);
	vec4 ground = textureLod(maps, vec3(map_place(cell), 0.0), 0.0);
	vec3 root = vec3(foot.x, height_at(cell), foot.y), drifts = textureLod(mottle, place / 23.0, 1.0).rgb;
	float turf = textureLod(maps, vec3(map_place(cell), 1.0), 0.0).r;
	float size = float(inside && turf > 0.4 + 0.45 * random.z && ground.g > 0.85 && ground.a > 0.15);
	size *= smoothstep(0.5, 0.3 + 0.1 * random.x, distance(root, eye) / side);

	float turn = TAU * random.y, tall = ground.a * (0.1 + 1.1 * drifts.r * drifts.r + 0.25 * random.x);
	vec2 spread = mat2(vec2(cos(turn), sin(turn)), vec2(-sin(turn), cos(turn))) * VERTEX.xz * (0.6 + side / 50.0);
	spread += UV.y * UV.y * tall * 0.2 * sin(1.7 * TIME + 0.35 * (place.x + place.y) + 3.0 * UV.x);
	colour = tint(0, cell) * patchiness(place) * mix(0.78, 1.1 + 0.25 * UV.x, UV.y);
	colour *= mix(vec3(1.0), vec3(1.35, 1.12, 1.0), UV.y * smoothstep(0.55, 1.0, random.z * 0.6 + drifts.g * 0.7));
	mat4 to_view = VIEW_MATRIX * MODEL_MATRIX;
	VERTEX = (to_view * vec4(root + size * vec3(spread.x, VERTEX.y * tall, spread.y), 1.0)).xyz;
	NORMAL = normalize((to_view * vec4(ground.rgb * 2.0 - 1.0, 0.0)).xyz);
}

void fragment() {
	ALBEDO = for_output(colour, OUTPUT_IS_SRGB);
	NORMAL = FRONT_FACING ? NORMAL : -NORMAL; // both sides are lit as the ground is
	ROUGHNESS = 1.0;
	SPECULAR = 0.0;
}
