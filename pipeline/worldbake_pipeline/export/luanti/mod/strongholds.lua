-- VoxeLibre's way to the End is a room that its generator places. This places those that fall in the baked land, and
-- keeps Eyes of Ender from leading past the wall.
local world = worldbake.world
local NEAR, CHECK_SECONDS = 64, 1
local ROOM = vector.new(8, 9, 8) -- from its position to past its walls
local INLAND = 16 -- nodes from the wall

local function is_inland(position)
	for _, corner in ipairs({{-1, -1}, {-1, 1}, {1, -1}, {1, 1}}) do
		if not worldbake.is_land(position.x + corner[1] * INLAND, position.z + corner[2] * INLAND) then
			return false
		end
	end
	return true
end

-- The furthest place from the spawn on the way to a room that is out of reach.
local function towards(room)
	local spawn = vector.new(world.spawn.x, room.y, world.spawn.z)
	for distance = vector.distance(spawn, room), 0, -INLAND do
		local position = vector.round(spawn + vector.direction(spawn, room) * distance)
		if is_inland(position) then
			return position
		end
	end
	return spawn
end

-- The room's own portal counts too, so none is placed twice.
local function is_built_on(position)
	local low, high = vector.subtract(position, ROOM), vector.add(position, ROOM)
	minetest.load_area(low, high)
	return #minetest.find_nodes_with_meta(low, high) > 0
		or #minetest.find_nodes_in_area(low, high, {"group:end_portal_frame", "group:material_wood", "group:torch"}) > 0
end

local function watch(structures, shrine, waiting)
	for index, room in pairs(waiting) do
		for _, player in ipairs(minetest.get_connected_players()) do
			local at = player:get_pos()
			local is_near = math.hypot(at.x - room.x, at.z - room.z) < NEAR and at.y >= world.bottom
			if is_near and waiting[index] and worldbake.is_written(room.x, room.z) then
				waiting[index] = nil
				if not is_built_on(room) then
					structures.place_structure(room, shrine, PcgRandom(minetest.hash_node_position(room)), 0)
				end
			end
		end
	end
	minetest.after(CHECK_SECONDS, watch, structures, shrine, waiting)
end

minetest.register_on_mods_loaded(function()
	local structures = rawget(_G, "mcl_structures")
	local shrine = structures and (structures.registered_structures or {}).end_shrine
	local rooms = shrine and shrine.static_pos
	if not (rooms and rooms[1]) then
		return
	end
	local first = rooms[1]
	for index = world.endless and 0 or #rooms, 1, -1 do
		if not is_inland(rooms[index]) then
			table.remove(rooms, index)
		end
	end
	rooms[1] = rooms[1] or towards(first)
	minetest.after(CHECK_SECONDS, watch, structures, shrine, table.copy(rooms))
end)
