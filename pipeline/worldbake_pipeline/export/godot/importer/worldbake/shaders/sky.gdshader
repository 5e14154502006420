// A blue sky that pales to the fog's colour at the horizon, with the sun and a layer of clouds.
shader_type sky;

uniform vec3 zenith : source_color = vec3(0.25, 0.45, 0.78);
uniform vec3 horizon : source_color = vec3(0.72, 0.8, 0.89);
uniform vec3 cloud_shade : source_color = vec3(0.74, 0.78, 0.85);
uniform float cloud_cover : hint_range(0.0, 1.0) = 0.45;

float noise(vec2 at) {
	vec2 corner = floor(at), share = smoothstep(0.0, 1.0, fract(at));
	vec4 values = fract(sin(dot(corner, vec2(1.0, 57.0)) + vec4(0.0, 1.0, 57.0, 58.0)) * 437.585);
	return mix(mix(values.x, values.y, share.x), mix(values.z, values.w, share.x), share.y);
}

float clouds(vec2 at) {
	float sum = 0.0;
	for (float weight = 0.5; weight > 0.01; weight *= 0.52) {
		sum += weight * noise(at);
		at = mat2(vec2(1.6, 1.2), vec2(-1.2, 1.6)) * at + 3.0;
	}
	return sum;
}

void sky() {
	float up = max(EYEDIR.y, 0.0), sunward = max(dot(EYEDIR, LIGHT0_DIRECTION), 0.0);
	vec3 colour = mix(zenith, horizon, exp(-4.0 * up));
	colour += vec3(0.3, 0.25, 0.12) * pow(sunward, 12.0) + smoothstep(0.9995, 0.9998, sunward);
	vec2 at = 1.5 * EYEDIR.xz / (up + 0.16);
	float thickness = clouds(at) + cloud_cover - 1.0, lit = clouds(at) - clouds(0.96 * at + 0.08 * LIGHT0_DIRECTION.xz);
	vec3 cloud = mix(vec3(0.97), cloud_shade, clamp(2.5 * thickness + 2.0 * lit, 0.0, 1.0));
	COLOR = mix(colour, cloud, smoothstep(0.0, 0.16, thickness) * smoothstep(0.0, 0.15, up));
}
