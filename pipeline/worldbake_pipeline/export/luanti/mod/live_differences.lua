-- What players and the game have changed in a column, since its base.
--
-- A node's state is its content id times 256, plus its param2. A difference is a table of states, by the index of each
-- changed node in the column's planes, from 0.
local live = ...
local columns, mapgen = live.columns, live.mapgen
local differences = {}

local SIDE, VOLUME = columns.SIDE, columns.VOLUME
local PENDING, IGNORE = mapgen.PENDING, minetest.CONTENT_IGNORE
local ids, param2 = {}, {}
local byte = string.byte

-- Adds the changes from `low` to `high`, which are whole mapblocks of one mapchunk. Land yet to come has none.
local function compare(column, low, high, difference)
	local y, start, known = columns.index(low.y), vector.apply(low, worldbake.chunk_start), column.ids
	local nodes, values, before = column:plane("nodes", y), column:plane("param2", y), (y - columns.bottom) * VOLUME - 1
	local vm, width, read = VoxelManip(low, high), high.x - low.x + 1, 0
	vm:get_data(ids)
	vm:get_param2_data(param2)
	for row = (low.z - start.z) * SIDE, (high.z - start.z + 1) * SIDE - 1 do
		local first = row * SIDE + low.x - start.x
		for x = 1, width do
			local id, value, index = ids[read + x], param2[read + x], first + x
			if (id ~= known[byte(nodes, index)] or value ~= byte(values, index)) and id ~= IGNORE and id ~= PENDING then
				difference[before + index] = id * 256 + value
			end
		end
		read = read + width
	end
end

-- The difference of a column, or of its part between the corners `from` and `to`. `between` runs before each mapchunk.
function differences.find(column, from, to, between)
	local difference, x, z = {}, columns.position(column.key)
	for y in pairs(columns.generated(column.key)) do
		if y <= mapgen.top + 1 then
			local low, high = columns.corners(x, y, z)
			if from then
				low.x, low.z = math.max(low.x, from.x), math.max(low.z, from.z)
				high.x, high.z = math.min(high.x, to.x), math.min(high.z, to.z)
				between()
			end
			compare(column, low, high, difference)
		end
	end
	return difference
end

-- The set of indexes at which two differences disagree.
function differences.between(one, other)
	local found = {}
	for _, difference in ipairs({one, other}) do
		for index in pairs(difference) do
			found[index] = one[index] ~= other[index] or nil
		end
	end
	return found
end

local function count(difference)
	local total = 0
	for _ in pairs(difference) do
		total = total + 1
	end
	return total
end

-- After a crash, the map may or may not hold a merge that was just made. Its base is the one that fits it best.
minetest.after(0, function()
	columns.recover(function(column) return count(differences.find(column)) end)
end)

return differences
