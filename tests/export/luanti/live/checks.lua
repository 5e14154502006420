-- What the tests of live worlds do in the game, and read from it.
checks = {}

-- Writes the planes of a box of whole mapblocks to a file, a slab at a time, and returns the names that it numbers.
function checks.dump(low, high)
	local file, names, numbers, values = io.open(minetest.get_worldpath() .. "/dump.bin", "wb"), {}, {}, {}
	for z = low.z, high.z, 16 do
		local slab = VoxelManip(vector.new(low.x, low.y, z), vector.new(high.x, high.y, z))
		for _, getter in ipairs({"get_data", "get_light_data", "get_param2_data"}) do
			values = slab[getter](slab, values)
			for index = 1, getter == "get_data" and #values or 0 do
				local id = values[index]
				if not numbers[id] then
					numbers[id], names[#names + 1] = #names, minetest.get_name_from_content_id(id)
				end
				values[index] = numbers[id]
			end
			for index = 1, #values, 4096 do
				file:write(string.char(unpack(values, index, index + 4095)))
			end
		end
	end
	file:close()
	return names
end

function checks.has_caught_up(revision)
	local status = worldbake.live_status()
	return status.revision >= revision and status.owed + status.stale + status.working == 0
end

local moved, marker = {}, nil
minetest.register_on_liquid_transformed(function(positions)
	for _, position in ipairs(positions) do
		moved[#moved + 1] = position
	end
end)

-- Newer servers let liquids run into a new mapchunk before any mod has filled it. The tests compare the outcome.
minetest.register_on_generated(function()
	moved = {}
end)

-- Wakes every liquid in a box. A marker is poured last, which shows when the game has been through them all.
function checks.wake_liquids(low, high)
	VoxelManip(low, high):update_liquids()
	marker = vector.new(low.x + 8, high.y - 8, low.z + 8)
	for _, side in ipairs({{0, -2, 0}, {1, 0, 0}, {-1, 0, 0}, {0, 0, 1}, {0, 0, -1}, {1, -1, 0}, {-1, -1, 0}, {0, -1, 1}, {0, -1, -1}}) do
		minetest.set_node(vector.offset(marker, unpack(side)), {name = "default:glass"})
	end
	minetest.set_node(marker, {name = "default:river_water_source"})
end

-- Once the marker has flowed: takes it away, and tells where any other liquid has moved since the last mapchunk was made.
function checks.moved_liquids()
	if minetest.get_node(vector.offset(marker, 0, -1, 0)).name ~= "air" then
		local low, high, found = vector.subtract(marker, 2), vector.add(marker, 2), {}
		minetest.bulk_set_node(minetest.find_nodes_in_area(low, high, {"group:water", "default:glass"}), {name = "air"})
		for _, position in ipairs(moved) do
			found[#found + 1] = vector.distance(position, marker) > 2 and position or nil
		end
		return {count = #found, first = found[1]}
	end
end

-- Sets boxes of nodes as a player would, one by one. Each is {low, high, name}.
function checks.build(boxes)
	for _, box in ipairs(boxes) do
		for x = box[1][1], box[2][1] do
			for y = box[1][2], box[2][2] do
				for z = box[1][3], box[2][3] do
					minetest.set_node(vector.new(x, y, z), {name = box[3]})
				end
			end
		end
	end
end

function checks.items(position)
	local found = {}
	for slot, stack in ipairs(minetest.get_meta(position):get_inventory():get_list("main")) do
		found[slot] = stack:to_string()
	end
	return found
end

minetest.register_entity("checks:creature", {
	initial_properties = {physical = true, collisionbox = {-0.3, 0, -0.3, 0.3, 1.7, 0.3}, static_save = false},
})

-- It stays active, there and wherever it may be lifted to.
function checks.add_creature(position)
	for up = 0, 112, 16 do
		minetest.forceload_block(vector.offset(position, 0, up, 0), true)
	end
	minetest.load_area(position, vector.offset(position, 0, 112, 0))
	checks.creature = minetest.add_entity(position, "checks:creature")
end
