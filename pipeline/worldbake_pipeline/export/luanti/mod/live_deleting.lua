-- Makes /deleteblocks bring the land back.
--
-- A whole mapchunk is deleted, and generated again. Deleting part of one would have the game's generator run over the
-- rest, and put soil on stone roofs, so such mapblocks get their land back at once.
local live = ...
local columns, mapgen = live.columns, live.mapgen
local BLOCK = 16

local function restore(x, y, z, low, high)
	for _, position in ipairs(minetest.find_nodes_with_meta(low, high)) do
		minetest.get_meta(position):from_table(nil)
	end
	for _, object in ipairs(minetest.get_objects_in_area(low, high)) do
		if not object:is_player() then
			object:remove()
		end
	end
	local corner, area = columns.corners(x, y, z), VoxelArea:new({MinEdge = low, MaxEdge = high})
	mapgen.refill_blocks(x, y, z, function(offset) return area:containsp(vector.add(corner, offset)) end)
end

local function block_start(coordinate)
	return math.floor((coordinate + 0.5) / BLOCK) * BLOCK
end

local delete_area = minetest.delete_area
function minetest.delete_area(first, second)
	local from, to = vector.sort(first, second)
	from, to = vector.apply(from, block_start), vector.add(vector.apply(to, block_start), BLOCK - 1)
	local chunks = VoxelArea:new({MinEdge = vector.apply(from, columns.index), MaxEdge = vector.apply(to, columns.index)})
	local deleted = true
	live.footing.keep(from, vector.new(to.x, live.settings.top, to.z), function()
		for index in chunks:iterp(chunks.MinEdge, chunks.MaxEdge) do
			local at = chunks:position(index)
			local start, finish = columns.corners(at.x, at.y, at.z)
			local low, high = select(2, vector.sort(start, from)), vector.sort(finish, to)
			local whole = vector.equals(low, start) and vector.equals(high, finish)
			local was_made = columns.generated(columns.key(at.x, at.z))[at.y]
			if whole or not was_made then
				mapgen.deleted[minetest.hash_node_position(start)] = whole and was_made or nil
				deleted = delete_area(low, high) and deleted
			else
				minetest.load_area(low, high)
				restore(at.x, at.y, at.z, low, high)
			end
		end
	end)
	-- The old ground that the deleted builds had kept can now follow the revision.
	live.schedule.mark_box(vector.subtract(from, live.settings.reach), vector.add(to, live.settings.reach))
	return deleted
end
