// Lifts a flat grid to a patch's heights. The grid's x and z are cells, and its y is the cells between its vertices.
// Its outer ring hangs down, and hides the cracks between levels of detail.
shader_type spatial;

#include "common.gdshaderinc"
#include "patch.gdshaderinc"

const int GRASS = 0;
const int ROCK = 2;
const float TILE = 2.6; // metres along a texture
const float OVERLAP = 0.22; // the difference in weight and height over which two materials blend

uniform sampler2DArray albedos : filter_linear_mipmap_anisotropic, repeat_enable;
uniform sampler2DArray bumps : filter_linear_mipmap, repeat_enable;

varying vec3 place;

struct Look {
	vec4 colour; // with the height in alpha
	vec3 tilt; // added to the normal
	float roughness;
};

void vertex() {
	vec2 size = vec2(textureSize(heights, 0)), grid = round(VERTEX.xz);
	vec2 cell = clamp(grid, vec2(0.0), size - 1.0);
	bool hangs = any(lessThan(grid, vec2(0.0))) || any(greaterThan(grid, size + VERTEX.y - 1.5));
	float drop = hangs ? 4.0 * VERTEX.y * cell_size : 0.0;
	VERTEX = vec3(cell.x * cell_size, texelFetch(heights, ivec2(cell), 0).r - drop, cell.y * cell_size);
	NORMAL = textureLod(maps, vec3(map_place(cell), 0.0), 0.0).rgb * 2.0 - 1.0;
	UV = cell;
	place = VERTEX + vec3(corner.x, 0.0, corner.y);
}

// A texture laid along two axes, whose lengths are one over its size. `dx` and `dy` are how `at` changes on the screen.
Look projected(int material, vec3 at, vec3 dx, vec3 dy, vec3 right, vec3 down, vec2 shift) {
	vec3 uv = vec3(vec2(dot(at, right), dot(at, down)) + shift, float(material));
	vec2 along_x = vec2(dot(dx, right), dot(dx, down)), along_y = vec2(dot(dy, right), dot(dy, down));
	vec4 bump = textureGrad(bumps, uv, along_x, along_y);
	vec3 tilt = (2.0 * bump.r - 1.0) * normalize(right) - (2.0 * bump.g - 1.0) * normalize(down);
	return Look(textureGrad(albedos, uv, along_x, along_y), tilt, bump.a);
}

Look mixed(Look a, Look b, float share) {
	return Look(mix(a.colour, b.colour, share), mix(a.tilt, b.tilt, share), mix(a.roughness, b.roughness, share));
}

// Each band of `noise` shifts the texture in its own way, so that it never repeats.
Look untiled(int material, vec3 at, vec3 dx, vec3 dy, vec3 right, vec3 down, float noise) {
	Look a = projected(material, at, dx, dy, right, down, sin(vec2(3.0, 7.0) * floor(noise)));
	Look b = projected(material, at, dx, dy, right, down, sin(vec2(3.0, 7.0) * ceil(noise)));
	return mixed(a, b, smoothstep(0.3, 0.7, fract(noise) + 0.4 * (b.colour.a - a.colour.a)));
}

// Rock is projected along all three axes, at the size of crags and at that of stones.
Look rock(vec3 at, vec3 dx, vec3 dy, vec3 normal, vec3 warp) {
	vec3 shares = max(abs(normal) - 0.4, 0.0);
	Look sum = Look(vec4(0.0), vec3(0.0), 0.0);
	for (int axis = 0; axis < 3; axis++) {
		float share = shares[axis] / (shares.x + shares.y + shares.z);
		if (share > 0.0) {
			vec3 right = axis == 0 ? vec3(0.0, 0.0, 1.0) : vec3(1.0, 0.0, 0.0);
			vec3 down = axis == 1 ? vec3(0.0, 0.0, 1.0) : vec3(0.0, -1.0, 0.0);
			Look crags = projected(ROCK, at, dx, dy, right / 67.0, down / 67.0, warp.xy * vec2(0.3, 0.1));
			Look stones = projected(ROCK, at, dx, dy, right / 7.3, down / 7.3, warp.zy * 0.7 + crags.colour.a * 0.03);
			sum.colour += share * crags.colour * stones.colour / vec4(vec3(GREY), 0.5);
			sum.tilt += share * (crags.tilt + 0.8 * stones.tilt);
			sum.roughness += share * crags.roughness;
		}
	}
	return sum;
}

void fragment() {
	vec3 dx = dFdx(place), dy = dFdy(place);
	vec3 fine = texture(mottle, (place.xz + 0.6 * place.y) / 19.0).rgb - 0.5;
	vec3 broad = texture(mottle, (place.xz + 0.6 * place.y) / 310.0).rgb - 0.5;
	vec2 ragged = map_place(UV + 0.7 * fine.rg);
	vec3 normal = normalize(texture(maps, vec3(map_place(UV), 0.0)).rgb * 2.0 - 1.0);
	vec4 first = texture(maps, vec3(ragged, 1.0)), second = texture(maps, vec3(ragged, 2.0));
	float cliff = smoothstep(0.68, 0.52, normal.y + 0.25 * fine.b + 0.2 * broad.b);
	float weights[7] = {first.r, first.g, first.b, first.a, second.r, second.g, second.b};
	float heaviest = 0.0;
	for (int material = 0; material < 7; material++) {
		weights[material] = mix(weights[material], float(material == ROCK), cliff);
		weights[material] *= 1.0 + 1.2 * (fine[material % 3] + broad[(material + 1) % 3]);
		heaviest = max(heaviest, weights[material]);
	}

	Look sum = Look(vec4(0.0), vec3(0.0), 0.0);
	for (int material = 0; material < 7; material++) {
		float lead = weights[material] - heaviest + OVERLAP;
		if (lead > 0.0) {
			Look look;
			if (material == ROCK) {
				look = rock(place, dx, dy, normal, broad);
				vec3 beds = textureLod(mottle, vec2(0.0006 * (place.x + place.z), place.y / 90.0 + 0.05 * broad.r), 1.0).rgb - 0.5;
				look.colour.rgb *= 0.94 + 0.3 * beds.r + 0.35 * broad.g + (beds.g + broad.r) * vec3(0.16, 0.03, -0.12);
			} else {
				look = untiled(material, place, dx, dy, vec3(1.0 / TILE, 0.0, 0.0), vec3(0.0, 0.0, 1.0 / TILE), 9.0 * fine.b);
				look.colour.rgb *= material == GRASS ? patchiness(place.xz) * (1.0 + 0.3 * fine.g) : vec3(1.0 + 0.15 * (fine.g + broad.g));
				look.tilt += 0.3 * vec3(fine.r + broad.b, 0.0, fine.g + broad.r);
			}
			float share = lead * lead * exp(7.0 * look.colour.a);
			sum.colour += share * vec4(look.colour.rgb * tint(material, UV + 4.0 * fine.rg) / GREY, 1.0);
			sum.tilt += share * look.tilt;
			sum.roughness += share * look.roughness;
		}
	}
	ALBEDO = for_output(sum.colour.rgb / sum.colour.a * (1.0 - 0.2 * second.a * second.a), OUTPUT_IS_SRGB);
	NORMAL = normalize((VIEW_MATRIX * MODEL_MATRIX * vec4(normal + sum.tilt / sum.colour.a, 0.0)).xyz);
	ROUGHNESS = sum.roughness / sum.colour.a;
	SPECULAR = 0.0;
}
