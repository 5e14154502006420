// A patch's maps. Places in it are cells from its corner.

uniform sampler2D heights : filter_nearest, repeat_disable;
uniform sampler2DArray maps : filter_linear_mipmap, repeat_disable; // normal and grass; four weights; three and wetness
uniform sampler2DArray tints : filter_linear, repeat_disable; // each material's colour, for every fourth cell
uniform float cell_size;
uniform vec2 corner; // metres from the window's first cell

vec2 map_place(vec2 cell) {
	return (cell + 0.5) / vec2(textureSize(heights, 0));
}

vec3 tint(int material, vec2 cell) {
	vec3 colour = textureLod(tints, vec3((cell / 4.0 + 0.5) / vec2(textureSize(tints, 0).xy), float(material)), 0.0).rgb;
	// Blocks of grass and of sand are brighter than the real thing.
	return colour * (material == 0 ? vec3(0.84, 0.74, 0.8) : material == 4 ? vec3(0.76, 0.76, 0.82) : vec3(0.88));
}
