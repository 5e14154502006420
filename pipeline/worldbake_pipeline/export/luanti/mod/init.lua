-- What a world baked by worldbake needs of its game. world.json, beside this file, holds its numbers.
local folder = minetest.get_modpath("worldbake")
local file = assert(io.open(folder .. "/world.json"))
local world = minetest.parse_json(file:read("*a"))
file:close()

worldbake = {world = world, folder = folder, storage = minetest.get_mod_storage(), MAPCHUNK = 80}

-- The lowest coordinate of the mapchunk that holds a node, on any axis.
function worldbake.chunk_start(coordinate)
	return coordinate - (coordinate + 32) % worldbake.MAPCHUNK
end

local parts = {"game", "cave_nodes", "surface", "biomes", "spawn", "edge", "ores", "strongholds", "survey", "contents"}
for _, part in ipairs(parts) do
	dofile(folder .. "/" .. part .. ".lua")
end

if world.live then
	-- The engine grants HTTP only to a mod's own init.lua.
	assert(loadfile(folder .. "/live.lua"))(minetest.request_http_api and minetest.request_http_api())
else
	dofile(folder .. "/refill.lua")
end
