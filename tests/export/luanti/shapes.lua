-- Returns a function that writes what each node of a box is to a walker, from the game's own definitions.
-- See tests/walking.py.
local OPEN, WATER, SLAB, STAIR, FULL, BARRIER = 0, 1, 2, 3, 4, 5

local function top_of(box)
	local top = -0.5
	for _, part in ipairs(type(box.fixed[1]) == "table" and box.fixed or {box.fixed}) do
		top = math.max(top, part[5])
	end
	return top
end

local function shape_of(name, param2)
	local node = assert(minetest.registered_nodes[name], name)
	local box, groups = node.collision_box or node.node_box, node.groups or {}
	if node.liquidtype ~= "none" then
		return groups.water and WATER or BARRIER
	elseif not node.walkable or name:find("^doors:") then
		return OPEN
	elseif groups.fence or groups.wall then
		return BARRIER
	elseif box and box.type == "fixed" and (node.paramtype2 ~= "facedir" or param2 < 4) then
		return groups.stair and STAIR or top_of(box) <= -0.25 and OPEN or top_of(box) <= 0.1 and SLAB or FULL
	end
	return FULL
end

local known = {}
return function(low, high)
	local manip, file = VoxelManip(low, high), assert(io.open(minetest.get_worldpath() .. "/shapes.bin", "wb"))
	local first, last = manip:get_emerged_area()
	local ids, param2, shapes = manip:get_data(), manip:get_param2_data(), {}
	for index in VoxelArea:new({MinEdge = first, MaxEdge = last}):iterp(low, high) do
		local key = ids[index] * 256 + param2[index]
		known[key] = known[key] or string.char(shape_of(minetest.get_name_from_content_id(ids[index]), param2[index]))
		shapes[#shapes + 1] = known[key]
	end
	file:write(table.concat(shapes))
	file:close()
end
