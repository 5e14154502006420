// Colours are mixed as sRGB, so that every renderer gives the same.
// No uniform may share a name with a parameter here: Forward+ would read the uniform in its place.

const float GREY = 0.7; // the mean of each colour texture

uniform sampler2D mottle : filter_linear_mipmap, repeat_enable; // three bands of noise, about 0.5

// The Compatibility renderer takes sRGB, and the others linear light.
vec3 for_output(vec3 colour, bool is_srgb) {
	return is_srgb ? colour : pow(max(colour, 0.0), vec3(2.2));
}

// A factor about 1, by which meadows and woods vary from place to place.
vec3 patchiness(vec2 place) {
	vec3 broad = textureLod(mottle, place / 730.0, 0.0).rgb - 0.5, fine = textureLod(mottle, place / 83.0, 1.0).rgb - 0.5;
	return 1.0 + (broad.r + 0.7 * fine.r) * vec3(0.42, 0.14, 0.1) + 0.25 * (broad.g + fine.g);
}
