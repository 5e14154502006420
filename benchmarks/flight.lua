-- The pilot and the instruments of flight.py. The client holds its forward key; this tilts it to follow the ground,
-- and keeps it up to speed.
flight = {steps = 0, missing = 0, placeholders = {}, longest_step = 0, leads = {}}
local HEIGHT, LOOK_AHEAD, STRIDE, FURTHEST, STEEPEST = 28, 96, 8, 240, 0.5
local player, ahead, speed, start, began, last

local function surface(position)
	local _, ground, water = worldbake.surface(math.round(position.x), math.round(position.z))
	return ground, ground and math.max(ground, water)
end

-- Whether the server's map holds the real ground of a column.
local function has_ground(position)
	local ground = surface(position)
	local name = ground and minetest.get_node(vector.new(position.x, ground, position.z)).name
	return name and name ~= "ignore" and name ~= "worldbake:pending"
end

-- `yaw` is in radians from north towards west.
function flight.prepare(pilot, yaw)
	player, ahead = pilot, minetest.yaw_to_dir(yaw)
	minetest.set_player_privs(player:get_player_name(), {interact = true, fly = true, fast = true, noclip = true})
	player:hud_set_flags({hotbar = false, healthbar = false, crosshair = false, wielditem = false})
	player:set_pos(vector.offset(worldbake.spawn_position(), 0, HEIGHT, 0))
	player:set_look_vertical(0.2)
	player:set_look_horizontal(yaw)
end

function flight.lead()
	local distance = 0
	while distance < FURTHEST and has_ground(player:get_pos() + ahead * distance) do
		distance = distance + STRIDE
	end
	return distance
end

function flight.take_off()
	speed, start, began = tonumber(minetest.settings:get("movement_speed_fast")), player:get_pos(), minetest.get_us_time()
	last = began
end

local function flown()
	local way = player:get_pos() - start
	return math.hypot(way.x, way.z)
end

function flight.report()
	return {
		steps = flight.steps, missing = flight.missing, placeholders = flight.placeholders, leads = flight.leads,
		longest_step = flight.longest_step, distance = flown(), position = player:get_pos(),
	}
end

local function steer()
	local position, highest = player:get_pos(), 1
	for distance = 0, LOOK_AHEAD, STRIDE do
		highest = math.max(highest, select(2, surface(position + ahead * distance)) or 1)
	end
	local pitch = math.max(-STEEPEST, math.min(STEEPEST / 2, (position.y - highest - HEIGHT) / 80))
	if math.abs(pitch - player:get_look_vertical()) > 0.08 then
		player:set_look_vertical(pitch)
	end
	-- Climbing costs speed, and so does a frame that takes the client over half a second. This makes up for both.
	local seconds_late = (last - began) / 1e6 - flown() / speed
	local boost = math.round(10 * math.max(1, math.min(3, 1 + seconds_late / 4))) / 10
	if math.abs(boost - player:get_physics_override().speed) > 0.05 then
		player:set_physics_override({speed = boost})
	end
end

minetest.register_globalstep(function()
	if start then
		local now, lead = minetest.get_us_time(), flight.lead()
		flight.longest_step, last = math.max(flight.longest_step, (now - last) / 1e6), now
		flight.steps, flight.missing = flight.steps + 1, flight.missing + (lead == 0 and 1 or 0)
		table.insert(flight.leads, lead)
		steer()
	end
end)

minetest.register_on_generated(function(low)
	if start and minetest.get_node(low).name == "worldbake:pending" then
		local way = vector.add(low, 40) - player:get_pos()
		table.insert(flight.placeholders, {(last - began) / 1e6, math.hypot(way.x, way.z)})
	end
end)
