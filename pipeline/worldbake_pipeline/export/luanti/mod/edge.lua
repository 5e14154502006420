-- The wall around the land keeps its water in. A player who gets over or under it is put back.
local world = worldbake.world
local CHECK_SECONDS = 0.2

local function register_wall(name, definition)
	definition.paramtype = "light"
	definition.pointable = false
	definition.diggable = false
	definition.is_ground_content = false
	definition.groups = {not_in_creative_inventory = 1}
	definition.on_blast = function() end
	minetest.register_node(name, definition)
end

register_wall("worldbake:edge", {drawtype = "airlike", sunlight_propagates = true})
register_wall("worldbake:sea_edge", {drawtype = "airlike"})

-- Drawn as the sea, the wall leaves no slot in it.
minetest.register_on_mods_loaded(function()
	local sea, looks = minetest.registered_nodes[world.nodes.sea] or {}, {}
	for _, key in ipairs({
		"drawtype", "tiles", "special_tiles", "use_texture_alpha", "waving", "color", "palette", "paramtype2",
		"liquid_alternative_source", "liquid_alternative_flowing",
	}) do
		looks[key] = sea[key]
	end
	minetest.override_item("worldbake:sea_edge", looks)
end)

if world.endless then
	return
end

-- The game's depths and the dimensions under them have no edge.
local function is_inside(position)
	local x, z = math.floor(position.x + 0.5), math.floor(position.z + 0.5)
	return position.y < world.bottom or worldbake.is_land(x, z)
end

local last_inside, waited = {}, 0
minetest.register_globalstep(function(seconds)
	waited = waited + seconds
	if waited < CHECK_SECONDS then
		return
	end
	waited = 0
	for _, player in ipairs(minetest.get_connected_players()) do
		local name, position = player:get_player_name(), player:get_pos()
		if is_inside(position) then
			last_inside[name] = position
		elseif position.y <= world.top and not minetest.check_player_privs(name, "noclip") then -- mods use the sky
			player:set_detach()
			player:add_velocity(vector.multiply(player:get_velocity(), -1))
			player:set_pos(last_inside[name] or vector.new(world.spawn))
		end
	end
end)

minetest.register_on_leaveplayer(function(player)
	last_inside[player:get_player_name()] = nil
end)
