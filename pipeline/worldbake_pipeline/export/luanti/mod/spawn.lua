-- The baked spawn is only the default. A static_spawnpoint, a spawn set in the game, a bed and other mods all win.
local world = worldbake.world

function worldbake.spawn_position()
	return minetest.setting_get_pos("static_spawnpoint") or vector.new(world.spawn)
end

-- VoxeLibre and Mineclonia answer with this place until an admin sets another.
local UNSET = vector.new(0, 8, 0)
local mcl_spawn = rawget(_G, "mcl_spawn")
if mcl_spawn then
	local theirs, ours = mcl_spawn.get_world_spawn_pos, worldbake.spawn_position
	function worldbake.spawn_position()
		local position = theirs()
		return position and not vector.equals(position, UNSET) and position or ours()
	end
	mcl_spawn.get_world_spawn_pos = worldbake.spawn_position
end

local function spawn(player)
	player:set_pos(worldbake.spawn_position())
	return true
end

-- Ours runs first, so that any other may move the player on. Minetest Game's search of its own land is dropped.
minetest.register_on_newplayer(spawn)
minetest.register_on_respawnplayer(spawn)
for _, callbacks in ipairs({minetest.registered_on_newplayers, minetest.registered_on_respawnplayers}) do
	table.insert(callbacks, 1, table.remove(callbacks))
	for index = #callbacks, 2, -1 do
		local origin = minetest.callback_origins[callbacks[index]]
		if origin and origin.mod == "spawn" and rawget(_G, "default") and not rawget(_G, "spawn") then
			table.remove(callbacks, index)
		end
	end
end

-- Since 5.9 that search is a default of the `spawn` mod's own callbacks.
local spawn_mod = rawget(_G, "spawn")
if type(spawn_mod) == "table" and spawn_mod.get_default_pos then
	spawn_mod.get_default_pos = worldbake.spawn_position
end
