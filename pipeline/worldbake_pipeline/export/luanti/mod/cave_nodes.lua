-- What furnishes the caves, for games that have nothing like it. Each light equals its block's, with which it was baked.

-- A texture from rows of digits, which index `colours`. Any other character is transparent.
local function picture(colours, rows)
	local pixels = {}
	for character in table.concat(rows):gmatch(".") do
		pixels[#pixels + 1] = colours[tonumber(character)] or "#00000000"
	end
	return "[png:" .. minetest.encode_base64(minetest.encode_png(#rows[1], #rows, pixels))
end

-- Rock of a few shades, in which a pixel tends to repeat the one above it.
local function mottled(colours, seed, streakiness)
	local random, rows = PcgRandom(seed), {}
	for y = 1, 16 do
		rows[y] = ""
		for x = 1, 16 do
			local repeats = y > 1 and random:next(0, 99) < streakiness
			rows[y] = rows[y] .. (repeats and rows[y - 1]:sub(x, x) or random:next(1, #colours))
		end
	end
	return picture(colours, rows)
end

local sounds = rawget(_G, "default") or rawget(_G, "mcl_sounds") or {}

local function register(name, sound, definition)
	definition.sounds = sounds["node_sound_" .. sound .. "_defaults"] and sounds["node_sound_" .. sound .. "_defaults"]()
	definition.groups = sound == "stone" and {cracky = 3, pickaxey = 1} or {snappy = 3, dig_immediate = 3}
	definition._mcl_hardness = sound == "stone" and 1.5 or 0
	minetest.register_node("worldbake:" .. name, definition)
end

local function register_plant(name, description, sound, light, texture)
	register(name, sound, {
		description = description,
		drawtype = "plantlike",
		tiles = {texture},
		inventory_image = texture,
		paramtype = "light",
		sunlight_propagates = true,
		walkable = false,
		light_source = light,
	})
end

local LIME = {"#8f7457", "#a98c6b", "#b89b78", "#c9af8c"}
local spike = picture(LIME, {
	"................",
	".......4........",
	".......3........",
	".......34.......",
	".......23.......",
	".......234......",
	"......1334......",
	"......1233......",
	"......2234......",
	".....122334.....",
	".....123324.....",
	".....112334.....",
	"....12223334....",
	"....11233234....",
	"...1122233344...",
	"..112123323344..",
})
register_plant("stalagmite", "Stalagmite", "stone", 0, spike)
register_plant("stalactite", "Stalactite", "stone", 0, spike .. "^[transformFY")

register_plant("glow_vine", "Glow Vine", "leaves", 14, picture({"#35561f", "#557f2e", "#f0a53a", "#ffe58a"}, {
	".......1........",
	".......12.......",
	"......21.22.....",
	"....22.1..2.....",
	"....2..1.343....",
	".......1.444....",
	"........1343....",
	"........1.......",
	".....2221.......",
	"....22..1.......",
	"...343..12......",
	"...444..1.22....",
	"...343.1...2....",
	".......1........",
	"......21........",
	".......1........",
}))

register_plant("glow_lichen", "Glow Lichen", "leaves", 10, picture({"#3f7a70", "#80d6be", "#d4fff0"}, {
	"................",
	"................",
	"................",
	"................",
	"................",
	"................",
	"................",
	"................",
	"................",
	"......232.......",
	".....22322......",
	"..3....1....32..",
	".232...1...2232.",
	"..1..3.1.2..1...",
	"..1..1.1.1..1.2.",
	".111111111111111",
}))

local COBBLE = minetest.get_modpath("mcl_core") and "mcl_core:cobble" or "default:cobble"
register("dripstone", "stone", {description = "Dripstone", tiles = {mottled(LIME, 1, 72)}})
register("cave_moss", "stone", {
	description = "Mossy Rock",
	tiles = {mottled({"#44652a", "#4f7430", "#587c36", "#668a3e"}, 2, 20)},
	drop = COBBLE,
})
register("basalt", "stone", {
	description = "Basalt",
	tiles = {mottled({"#38363b", "#413f45", "#4a484e", "#545257"}, 3, 55)},
	drop = COBBLE,
})
register("crystal", "stone", {
	description = "Crystal",
	tiles = {mottled({"#8a5fd0", "#a87ce8", "#c3a1f5", "#e6d6ff"}, 4, 60)},
	paramtype = "light",
	light_source = 12,
})
