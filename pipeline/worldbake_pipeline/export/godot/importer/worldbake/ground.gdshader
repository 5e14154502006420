// Lifts a flat grid to a patch's heights. The grid's x and z are cells, and its y is the cells between its vertices.
// Its outer ring hangs down, and hides the cracks between levels of detail.
shader_type spatial;

uniform sampler2D heights : filter_nearest, repeat_disable;
uniform sampler2D colours : source_color, filter_linear_mipmap, repeat_disable;
uniform sampler2D normals : filter_linear_mipmap, repeat_disable;
uniform float cell_size;

void vertex() {
	vec2 size = vec2(textureSize(heights, 0)), grid = round(VERTEX.xz);
	vec2 cell = clamp(grid, vec2(0.0), size - 1.0);
	bool hangs = any(lessThan(grid, vec2(0.0))) || any(greaterThan(grid, size + VERTEX.y - 1.5));
	float drop = hangs ? 4.0 * VERTEX.y * cell_size : 0.0;
	VERTEX = vec3(cell.x * cell_size, texelFetch(heights, ivec2(cell), 0).r - drop, cell.y * cell_size);
	UV = (cell + 0.5) / size;
}

void fragment() {
	ALBEDO = texture(colours, UV).rgb;
	NORMAL = normalize((VIEW_MATRIX * MODEL_MATRIX * vec4(texture(normals, UV).rgb * 2.0 - 1.0, 0.0)).xyz);
	ROUGHNESS = 1.0;
	SPECULAR = 0.1;
}
