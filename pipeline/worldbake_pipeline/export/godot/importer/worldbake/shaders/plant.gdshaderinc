// What a plant's model and its picture share. The picture takes over at about `detail` metres.

uniform sampler2D picture : filter_linear_mipmap, repeat_enable;
uniform float detail;

varying vec3 shade;

float own_number(vec3 foot) {
	return fract(sin(dot(mod(foot.xz, 97.0), vec2(12.9898, 78.233))) * 437.585);
}

bool is_near(vec3 foot, vec3 eye) {
	return distance(foot, eye) < detail * (1.0 - 0.25 * own_number(foot));
}

// Real leaves are greyer and yellower than the blocks whose colours they have.
vec3 natural(vec3 colour) {
	return mix(colour, dot(colour, vec3(0.3, 0.6, 0.1)) * vec3(1.0, 1.0, 0.62), 0.36);
}

vec3 own_shade(vec3 foot) {
	float own = own_number(foot);
	return patchiness(foot.xz) * (0.86 + 0.24 * own) * (1.0 + (fract(17.0 * own) - 0.3) * vec3(0.22, 0.03, 0.0));
}

// Mipmaps thin what is solid, so their alpha is raised.
float coverage(float alpha, vec2 texels) {
	return alpha * (1.0 + 0.22 * clamp(log2(length(texels)), 0.0, 4.0));
}
