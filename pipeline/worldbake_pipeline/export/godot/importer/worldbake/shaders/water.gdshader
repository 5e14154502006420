// Water that hides its bed by depth, mirrors what is on the screen, and carries its ripples and foam downstream.
shader_type spatial;
render_mode cull_disabled, depth_draw_always;

#include "common.gdshaderinc"

const float CYCLE = 1.6; // seconds for which ripples drift before they start again
const float FALLING = 9.0; // metres a second

uniform vec3 shallow = vec3(0.2, 0.44, 0.47);
uniform vec3 deep = vec3(0.06, 0.21, 0.33);
uniform float clarity = 1.1; // metres of water that hide most of the bed
uniform sampler2D ripples : filter_linear_mipmap, repeat_enable;
uniform sampler2D froth : filter_linear_mipmap, repeat_enable;
uniform sampler2D flow : filter_linear, repeat_disable; // the current east and south, and foam
uniform bool flows;
uniform float cell_size;
uniform vec2 corner; // of `flow`, in metres
uniform bool depth_is_signed; // as in OpenGL
uniform sampler2D depths : hint_depth_texture, filter_nearest, repeat_disable;
uniform sampler2D screen : hint_screen_texture, filter_linear, repeat_disable;

varying vec3 place;

void vertex() {
	place = VERTEX;
}

// What is drawn at a place on the screen, in view space.
vec3 seen_at(vec2 uv, mat4 unproject) {
	float depth = textureLod(depths, uv, 0.0).r;
	vec4 seen = unproject * vec4(uv * 2.0 - 1.0, depth_is_signed ? depth * 2.0 - 1.0 : depth, 1.0);
	return seen.xyz / seen.w;
}

// The colour that a ray meets on the screen, and in alpha how sure that is.
vec4 mirrored(vec3 from, vec3 way, mat4 project, mat4 unproject) {
	float near = 0.0, far = 0.5 - 0.01 * from.z;
	vec2 hit = vec2(-1.0);
	int halvings = 0;
	for (int turn = 0; turn < 26 && halvings < 5; turn++) {
		float reach = hit.x < 0.0 ? far : (near + far) / 2.0;
		vec3 at = from + way * reach;
		vec4 clip = project * vec4(at, 1.0);
		vec2 uv = clip.xy / clip.w * 0.5 + 0.5;
		if (at.z > 0.0 || uv != clamp(uv, 0.0, 1.0)) {
			break;
		}
		float behind = seen_at(uv, unproject).z - at.z;
		if (behind > 0.0 && behind < 0.7 * reach + 2.0) {
			hit = uv;
			far = reach;
		} else {
			near = reach;
			far *= hit.x < 0.0 ? 1.45 : 1.0;
		}
		halvings += int(hit.x >= 0.0);
	}
	return vec4(textureLod(screen, hit, 0.0).rgb, smoothstep(0.0, 0.04, min(hit.y, 1.0 - hit.y)));
}

// The surface's tilt, and how frothy it is.
vec3 surface(vec2 at) {
	vec2 tilt = texture(ripples, at / 5.3).rg + texture(ripples, at.yx / 23.0).gr - 1.0;
	return vec3(tilt, (texture(froth, at / 4.1).r + texture(froth, at / 17.0).r) / GREY - 2.0);
}

void fragment() {
	vec3 map = texture(flow, ((place.xz - corner) / cell_size + 0.5) / vec2(textureSize(flow, 0))).rgb;
	vec2 current = flows ? (map.rg * 255.0 - 128.0) * (4.0 / 127.0) : vec2(0.0);
	float churn = flows ? map.b : 0.0;

	// Two copies drift in turn, each hidden while it starts again.
	vec3 noise = texture(mottle, place.xz / 140.0).rgb;
	float phase = fract(TIME / CYCLE + 3.0 * noise.r);
	vec2 drift = CYCLE * (current + vec2(0.14, 0.08));
	vec3 waves = mix(surface(place.xz - drift * phase), surface(place.xz + 1.7 - drift * fract(phase + 0.5)), abs(2.0 * phase - 1.0));
	float choppy = 0.05 + 0.3 * smoothstep(0.4, 0.75, noise.g) + 0.2 * min(length(current), 2.0) + churn;
	mat3 to_view = mat3(VIEW_MATRIX) * mat3(MODEL_MATRIX);
	vec3 normal = normalize(to_view * vec3(waves.x * choppy, 1.0, -waves.y * choppy)), up = normalize(to_view[1]);

	vec3 bed = seen_at(SCREEN_UV, INV_PROJECTION_MATRIX);
	float through = distance(bed, VERTEX), depth = abs(dot(bed - VERTEX, up));
	float opacity = 1.0 - exp(-(0.7 * depth + 0.3 * through) / clarity);
	float lapping = smoothstep(0.22, 0.0, depth + 0.05 * sin(1.3 * TIME + 40.0 * noise.b));
	float foam = smoothstep(0.45, 1.1, max(0.95 * churn, 0.5 * lapping) + 1.1 * waves.z * min(4.0 * (churn + lapping), 1.0));

	// A fall is white, in streaks that run down it.
	vec3 face = normalize(cross(dFdx(place), dFdy(place)));
	float falling = smoothstep(0.92, 0.7, abs(face.y)) * smoothstep(0.3, 0.8, churn);
	vec2 down = vec2(0.0, (place.y + FALLING * TIME) / 60.0);
	vec2 across_x = vec2(place.x / 9.0, 0.0) + down, across_z = vec2(place.z / 9.0, 0.0) + down;
	vec2 across = abs(current.x) > abs(current.y) ? across_z : across_x;
	float streaks = texture(mottle, across).r + texture(mottle, across * vec2(0.23, 0.4)).g - 1.0;
	streaks += 0.7 * (texture(froth, across * vec2(2.0, 5.0)).r / GREY - 1.0);
	foam = mix(foam, smoothstep(-0.4, 0.25, streaks), falling);

	float fresnel = (0.02 + 0.8 * pow(1.0 - max(dot(normal, VIEW), 0.0), 5.0)) * (1.0 - foam);
	vec4 mirror = mirrored(VERTEX, reflect(-VIEW, normalize(normal + up)), PROJECTION_MATRIX, INV_PROJECTION_MATRIX);
	vec3 body = mix(shallow, deep, 1.0 - exp(-depth / (4.0 * clarity)));
	vec3 white = vec3(0.8, 0.85, 0.88) * (1.0 + 0.3 * falling * streaks);
	ALBEDO = for_output(mix(body * (1.0 - 0.7 * fresnel), white, foam), OUTPUT_IS_SRGB);
	EMISSION = mirror.rgb * mirror.a * (OUTPUT_IS_SRGB ? pow(fresnel, 0.45) : fresnel) + ALBEDO * 0.25 * falling;
	SPECULAR = 0.35 * (1.0 - mirror.a) * (1.0 - foam); // the sky's reflection
	ROUGHNESS = mix(0.12, 0.8, foam);
	NORMAL = normal;
	ALPHA = (1.0 - (1.0 - opacity) * (1.0 - fresnel) * (1.0 - foam)) * max(smoothstep(0.0, 0.08, depth), falling);
}
