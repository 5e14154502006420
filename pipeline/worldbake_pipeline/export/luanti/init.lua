-- What a world baked by worldbake needs of its game. world.json, beside this file, holds its numbers.
local folder = minetest.get_modpath("worldbake")
local file = assert(io.open(folder .. "/world.json"))
local world = minetest.parse_json(file:read("*a"))
file:close()

-- The invisible wall around and under the map, which keeps its water in.
minetest.register_node("worldbake:edge", {
	drawtype = "airlike",
	paramtype = "light",
	sunlight_propagates = true,
	pointable = false,
	diggable = false,
	is_ground_content = false,
	groups = {not_in_creative_inventory = 1},
	on_blast = function() end,
})

-- The liquids were run to rest with these values, so the game must use the same.
minetest.register_on_mods_loaded(function()
	-- Only the game knows the flowing node of a liquid that the mapping did not list. A solid has none.
	for alias, source in pairs(world.aliases) do
		local flowing = (minetest.registered_nodes[source] or {}).liquid_alternative_flowing or ""
		minetest.register_alias(alias, flowing ~= "" and flowing or "air")
		if flowing ~= "" then
			world.liquids[flowing] = world.liquids[alias]
		end
		world.liquids[alias] = nil
	end
	for name, values in pairs(world.liquids) do
		if minetest.registered_nodes[name] then
			minetest.override_item(name, values)
		end
	end
end)

-- These crowns are wider than Minetest Game's own. With its radius, a felled tree would leave leaves in the air.
local default = rawget(_G, "default")
for trunk, leaves in pairs(world.crowns) do
	if default and default.register_leafdecay and minetest.registered_nodes[trunk] then
		default.register_leafdecay({trunks = {trunk}, leaves = leaves, radius = world.crown_radius})
	end
end

-- VoxeLibre takes all that is under its own floor for the void, so its floor is lowered to ours.
local mcl_vars = rawget(_G, "mcl_vars")
if mcl_vars and mcl_vars.mg_overworld_min and mcl_vars.mg_overworld_min > world.floor then
	local drop = mcl_vars.mg_overworld_min - world.floor
	for _, key in ipairs({"overworld_min", "bedrock_overworld_min", "bedrock_overworld_max", "lava_overworld_max"}) do
		mcl_vars["mg_" .. key] = mcl_vars["mg_" .. key] and mcl_vars["mg_" .. key] - drop
	end
end

-- Inside the map, mods that ask for the biome get the baked one. biomes.bin has a byte for each square of
-- `cells` nodes, by rows from the north-west: an index into `names`, or 0.
local biomes, squares = world.biomes, assert(io.open(folder .. "/biomes.bin", "rb"))

local function baked_biome(position)
	local column = math.floor((position.x + 0.5 - biomes.west) / biomes.cells)
	local row = math.floor((biomes.north + 0.5 - position.z) / biomes.cells)
	if column < 0 or column >= biomes.width or row < 0 or row >= biomes.depth or position.y < world.floor then
		return
	end
	squares:seek("set", row * biomes.width + column)
	local name = biomes.names[squares:read(1):byte()]
	local biome = name and minetest.registered_biomes[name]
	return biome and {biome = minetest.get_biome_id(name), heat = biome.heat_point, humidity = biome.humidity_point}
end

local get_biome_data = minetest.get_biome_data
function minetest.get_biome_data(position)
	return baked_biome(position) or get_biome_data(position)
end
for _, key in ipairs({"heat", "humidity"}) do
	local get = minetest["get_" .. key]
	minetest["get_" .. key] = function(position)
		local biome = baked_biome(position)
		return biome and biome[key] or get(position)
	end
end

-- The server's own static_spawnpoint wins over this spawn, and so does a player's bed.
local function has_bed(player)
	local beds = rawget(_G, "beds")
	if beds and beds.spawn then
		return beds.spawn[player:get_player_name()]
	end
	return mcl_vars and (player:get_meta():get("mcl_spawn:spawnpoint") or player:get_meta():get("mcl_beds:spawn"))
end

local function spawn(player)
	if not minetest.setting_get_pos("static_spawnpoint") and not has_bed(player) then
		player:set_pos(world.spawn)
		return true
	end
end

minetest.register_on_newplayer(spawn)
minetest.register_on_respawnplayer(spawn)

local mcl_spawn = rawget(_G, "mcl_spawn")
if mcl_spawn then
	function mcl_spawn.get_world_spawn_pos()
		return minetest.setting_get_pos("static_spawnpoint") or vector.new(world.spawn)
	end
end
