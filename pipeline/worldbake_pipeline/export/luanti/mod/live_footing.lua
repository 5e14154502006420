-- Keeps players and creatures on the ground while it changes, so that nobody falls or is buried.
local live = ...
local columns = live.columns
local footing = {}

local NOTE_SECONDS, LAND = 1, "worldbake:land"

local function node_at(position, y)
	return minetest.registered_nodes[minetest.get_node({x = position.x, y = y, z = position.z}).name] or {}
end

local function is_solid(position, y)
	return node_at(position, y).walkable
end

local function is_dark(position, y)
	return (minetest.get_natural_light({x = position.x, y = y, z = position.z}, 0.5) or 1) == 0
end

local function is_support(position, y)
	local node = node_at(position, y)
	return node.walkable or node.climbable or node.liquidtype ~= "none" or node.name == "ignore"
end

-- Whether anything holds up feet in the node y. One can stand on the edge of the next node.
local function can_stand(position, y)
	for corner = 0, 3 do
		if is_support(vector.offset(position, corner % 2 * 0.58 - 0.29, 0, corner < 2 and -0.29 or 0.29), y - 1) then
			return true
		end
	end
	return is_support(position, y)
end

local function can_fly(object)
	return object:is_player() and minetest.check_player_privs(object, "fly")
end

-- The y of the node that holds an object's feet.
local function feet(object)
	return math.floor(object:get_pos().y + object:get_properties().collisionbox[2] + 0.6)
end

-- Whether something holds an object up, and a text that changes when the nodes at its feet do.
local function stance(object)
	local position, y, names = object:get_pos(), feet(object), ""
	for up = -1, 1 do
		names = names .. (node_at(position, y + up).name or "") .. " "
	end
	local supported = can_stand(position, y) or can_stand(position, y - 1) -- it may be jumping
	if names:find("worldbake:pending", 1, true) and can_fly(object) then
		supported = false
	end
	return supported, names .. tostring(supported)
end

local function set_down(object, was_supported, low, high)
	local position, start = object:get_pos(), feet(object)
	local y = start
	-- One who is buried rises to daylight, since the first gap may be a sealed cave.
	while y <= high.y and (is_solid(position, y) or is_solid(position, y + 1) or y > start and is_dark(position, y)) do
		y = y + 1
	end
	while was_supported and y > low.y and not can_stand(position, y) do
		y = y - 1
	end
	if y ~= start then
		position.y = y - 0.5 - object:get_properties().collisionbox[2]
		object:set_pos(position)
	end
end

-- Runs `change`, which rewrites nodes from `low` to `high`. Then it lifts each object that new ground has buried,
-- and lowers each that has lost its ground.
function footing.keep(low, high, change)
	local before, reach = {}, vector.offset(high, 0.5, 3, 0.5)
	for _, object in ipairs(minetest.get_objects_in_area(vector.subtract(low, 0.5), reach)) do
		if (object:is_player() or object:get_properties().physical) and not object:get_attach() then
			before[object] = {stance(object)}
		end
	end
	change()
	for object, was in pairs(before) do
		if object:get_pos() and select(2, stance(object)) ~= was[2] then
			set_down(object, was[1], low, high)
		end
	end
end

-- A text that changes when the land of a player's column does.
local function land_version(player)
	local key = columns.key_at(player:get_pos())
	local column = not live.state.owed[key] and columns.get(key)
	return column and column.data:sub(1, 40) or "owed"
end

local function note_land()
	for _, player in ipairs(minetest.get_connected_players()) do
		if player:get_meta():get_string(LAND) ~= land_version(player) then
			player:get_meta():set_string(LAND, land_version(player))
		end
	end
	minetest.after(NOTE_SECONDS, note_land)
end
minetest.after(NOTE_SECONDS, note_land)

-- The land may have changed while a player was away.
minetest.register_on_joinplayer(function(player)
	local position, noted, now = player:get_pos(), player:get_meta():get_string(LAND), land_version(player)
	if noted ~= "" and noted ~= now and now ~= "owed" and position.y >= live.settings.bottom then
		local low, high = live.mapgen.extent(columns.index(position.x), columns.index(position.z))
		minetest.load_area(vector.new(position.x - 1, low.y, position.z - 1), vector.new(position.x + 1, high.y, position.z + 1))
		set_down(player, not can_fly(player), low, high)
	end
end)

return footing
