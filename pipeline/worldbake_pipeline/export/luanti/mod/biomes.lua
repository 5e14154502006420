-- On the baked land, mods that ask for the biome get the baked one.
local world = worldbake.world

local function baked_biome(position)
	if position.y < world.floor then
		return
	end
	local name = world.biomes[worldbake.surface(math.floor(position.x + 0.5), math.floor(position.z + 0.5)) or 0]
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
