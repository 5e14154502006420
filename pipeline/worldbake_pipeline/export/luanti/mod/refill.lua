-- The generator cannot make baked land again, and would run over the rest of the mapchunk if it tried. So
-- /deleteblocks fills our mapblocks with plain ground at the baked height, and lists them for `export --update`.
local world = worldbake.world
local SIDE, SOIL, WATER_LEVEL = 16, 3, 1
local LIST = minetest.get_worldpath() .. "/worldbake-deleted.txt"

local function plain_node(y, ground, water)
	if y > ground then
		return y > water and "air" or world.nodes[water == WATER_LEVEL and "sea" or "water"]
	elseif y < ground - SOIL then
		return world.nodes.stone
	elseif ground <= math.max(water, WATER_LEVEL + 1) then
		return world.nodes.sand
	end
	return world.nodes[y == ground and "grass" or "dirt"]
end

-- The wall, the skirt and the bedrock stay as they are.
local function refill(minp, maxp)
	local manip = VoxelManip(minp, maxp)
	local area, nodes, param2 = VoxelArea:new({MinEdge = minp, MaxEdge = maxp}), manip:get_data(), manip:get_param2_data()
	for z = minp.z, maxp.z do
		for x = minp.x, maxp.x do
			local biome, ground, water = worldbake.surface(x, z)
			for y = math.max(minp.y, world.bedrock + 1), biome and maxp.y or minp.y - 1 do
				local index = area:index(x, y, z)
				nodes[index], param2[index] = minetest.get_content_id(plain_node(y, ground, water)), 0
			end
		end
	end
	for _, position in ipairs(minetest.find_nodes_with_meta(minp, maxp)) do
		if worldbake.surface(position.x, position.z) then
			minetest.get_meta(position):from_table(nil)
		end
	end
	manip:set_data(nodes)
	manip:set_param2_data(param2)
	manip:write_to_map()
	manip:update_liquids()
end

local function block_of(position)
	return vector.floor(vector.divide(vector.round(position), SIDE))
end

local delete_area = minetest.delete_area
function minetest.delete_area(first, last)
	local low, high = vector.sort(block_of(first), block_of(last))
	local list, deleted = assert(io.open(LIST, "a")), true
	for z = low.z, high.z do
		for x = low.x, high.x do
			local function span(from, to)
				return vector.new(x, from, z) * SIDE, vector.add(vector.new(x, to, z) * SIDE, SIDE - 1)
			end
			local from, to = math.max(low.y, world.bottom / SIDE), math.min(high.y, (world.top + 1) / SIDE - 1)
			if from > to or not worldbake.is_written(x * SIDE, z * SIDE) then
				from, to = high.y + 1, high.y
			else
				refill(span(from, to))
			end
			for _, theirs in ipairs({{low.y, from - 1}, {to + 1, high.y}}) do
				if theirs[1] <= theirs[2] then
					deleted = delete_area(span(unpack(theirs))) and deleted
				end
			end
			for y = from, to do
				list:write(("%d %d %d\n"):format(x, y, z))
			end
		end
	end
	list:close()
	return deleted
end
