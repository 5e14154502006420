-- Fills each mapchunk that the game generates from its column's file.
--
-- The game cannot wait for a column. If one has not come, its mapchunks are filled with a solid placeholder and the
-- column is owed. Every fill is then the same step: placeholders become land, and all other nodes stay.
local live = ...
local columns, state, footing = live.columns, live.state, live.footing
local mapgen = {}

local SIDE, BLOCK, FEW = columns.SIDE, 16, 3000
local PENDING_NAME = "worldbake:pending"

minetest.register_node(PENDING_NAME, {
	description = "Land that has yet to come",
	drawtype = "airlike",
	paramtype = "light",
	sunlight_propagates = true,
	pointable = false,
	diggable = false,
	is_ground_content = false,
	groups = {not_in_creative_inventory = 1, disable_suffocation = 1},
	on_blast = function() end,
})
local PENDING, AIR, IGNORE = minetest.get_content_id(PENDING_NAME), minetest.CONTENT_AIR, minetest.CONTENT_IGNORE

mapgen.PENDING = PENDING
mapgen.deleted = {} -- the mapchunks that are known to be deleted whole, by the hash of their lowest node
mapgen.top = columns.index(live.settings.top) -- the highest mapchunk that may hold land

-- The buffers of a VoxelManip with a margin around its mapchunk. The map keeps every node that is `ignore` in `ids`,
-- so the margin need not be read, which would double the cost.
local function new_buffers(margin)
	local pitch = SIDE + 2 * margin
	local buffers = {ids = {}, bytes = {}, pitch = pitch, first = margin * (pitch * pitch + pitch + 1)}
	for index = 1, pitch ^ 3 do
		buffers.ids[index], buffers.bytes[index] = IGNORE, 0
	end
	return buffers
end
local plain, generating = new_buffers(0), new_buffers(BLOCK)

-- Copies a mapchunk's plane into `into`, through the table `values` if there is one.
local function spread(buffers, into, plane, values)
	local pitch, byte = buffers.pitch, string.byte
	for row = 0, SIDE * SIDE - 1 do
		local to, from = buffers.first + (math.floor(row / SIDE) * pitch + row % SIDE) * pitch, row * SIDE
		if values then
			for x = 1, SIDE do
				into[to + x] = values[byte(plane, from + x)]
			end
		else
			for x = 1, SIDE do
				into[to + x] = byte(plane, from + x)
			end
		end
	end
end

-- Sets a new mapchunk's param1 or param2, which are 0, node by node. That is quicker than passing a whole buffer if few
-- are not 0, and otherwise it returns false.
local function set_few(vm, plane, field)
	local places, byte = {}, string.byte
	for index = 1, plane == columns.ZEROS and 0 or columns.VOLUME do
		if byte(plane, index) ~= 0 then
			if #places == FEW then
				return false
			end
			places[#places + 1] = index - 1
		end
	end
	local low = vector.add((vm:get_emerged_area()), BLOCK)
	for _, place in ipairs(places) do
		local at = vector.offset(low, place % SIDE, math.floor(place / SIDE) % SIDE, math.floor(place / SIDE ^ 2))
		local node = vm:get_node_at(at)
		node[field] = byte(plane, place + 1)
		vm:set_node_at(at, node)
	end
	return true
end

local ALL_PENDING = {[0] = PENDING}

-- Puts the mapchunk y of a column in `vm`, or placeholders without one. `wanted`, if given, is true for each node to set.
local function set_land(vm, buffers, column, y, wanted)
	local ids, bytes, pitch = buffers.ids, buffers.bytes, buffers.pitch
	spread(buffers, ids, column and column:plane("nodes", y) or columns.ZEROS, column and column.ids or ALL_PENDING)
	for row = 0, wanted and SIDE * SIDE - 1 or -1 do
		local to = buffers.first + (math.floor(row / SIDE) * pitch + row % SIDE) * pitch
		for x = 1, SIDE do
			ids[to + x] = wanted[row * SIDE + x] and ids[to + x] or IGNORE
		end
	end
	vm:set_data(ids)
	local light = column and column:plane("light", y) or columns.SUN
	local param2 = column and column:plane("param2", y) or columns.ZEROS
	if wanted or not set_few(vm, light, "param1") then
		spread(buffers, bytes, light)
		vm:set_light_data(bytes)
	end
	if wanted or not set_few(vm, param2, "param2") then
		spread(buffers, bytes, param2)
		vm:set_param2_data(bytes)
	end
end

-- The names of the biomes' snow, and the ids of all that the game may leave in a new mapchunk before we fill it.
local dusts, is_filler = {}, {[AIR] = true, [IGNORE] = true}
minetest.register_on_mods_loaded(function()
	for _, biome in pairs(minetest.registered_biomes) do
		dusts[#dusts + 1] = minetest.registered_nodes[biome.node_dust or ""] and biome.node_dust or nil
	end
	for name, node in pairs(minetest.registered_nodes) do
		if node.liquidtype ~= "none" or table.indexof(dusts, name) > 0 then
			is_filler[minetest.get_content_id(name)] = true
		end
	end
end)

-- In its cold biomes the game's generator puts snow on the lowest mapblocks of the mapchunk above. This takes it off.
local function undust(vm, column, x, y, z)
	local low, high = columns.corners(x, y + 1, z)
	high.y = low.y + BLOCK - 1
	local found = column and dusts[1] and columns.generated(column.key)[y + 1] and minetest.find_nodes_in_area(low, high, dusts)
	if found and found[1] then
		local nodes, light = column:plane("nodes", y + 1), column:plane("light", y + 1)
		for _, at in ipairs(found) do
			local index = ((at.z - low.z) * SIDE + at.y - low.y) * SIDE + at.x - low.x + 1
			if column.ids[nodes:byte(index)] == AIR then
				vm:set_node_at(at, {name = "air", param1 = light:byte(index)})
			end
		end
	end
end

-- Sets the nodes of a mapchunk that `choose(wanted, ids)` marks in `wanted` and counts, and leaves the rest.
local wanted, present = {}, {}
local function refill(x, y, z, choose, vm)
	local key, low, high = columns.key(x, z), columns.corners(x, y, z)
	local chunk = VoxelManip(low, high)
	local count = choose(wanted, chunk:get_data(present))
	if count == 0 then
		return
	end
	local column = columns.get(key)
	if vm then
		set_land(vm, generating, column, y, wanted)
		undust(vm, column, x, y, z)
		vm:write_to_map()
	else
		set_land(chunk, plain, column, y, wanted)
		chunk:write_to_map(false)
	end
	if not column then
		state.add("owed", key)
		return
	end
	-- What stayed may cast shadows or shine. But under a mapchunk that is missing, the game would assume sunlight.
	if count < columns.VOLUME and (y >= column.top or columns.generated(key)[y + 1]) then
		minetest.fix_light(low, high)
	end
	worldbake.chunk_filled(low, count < columns.VOLUME)
	worldbake.stock(column.contents)
end

-- A `choose` for `refill`, from a test of a mapblock. `test` gets its offset in the mapchunk, and whether it is empty.
local function whole_blocks(test)
	return function(marks, ids)
		local count = 0
		for block = 0, (SIDE / BLOCK) ^ 3 - 1 do
			local offset = vector.multiply(vector.new(block % 5, math.floor(block / 5) % 5, math.floor(block / 25)), BLOCK)
			local first, empty = (offset.z * SIDE + offset.y) * SIDE + offset.x, true
			for pass = 1, 2 do
				local chosen = pass == 2 and test(offset, empty)
				for row = 0, BLOCK * BLOCK - 1 do
					local start = first + (math.floor(row / BLOCK) * SIDE + row % BLOCK) * SIDE
					for index = start + 1, start + BLOCK do
						marks[index], empty = chosen, empty and is_filler[ids[index]]
					end
				end
				count = count + (chosen and BLOCK ^ 3 or 0)
			end
		end
		return count
	end
end

-- Gives their land back to the mapblocks of a mapchunk whose offset in it passes a test.
function mapgen.refill_blocks(x, y, z, test)
	refill(x, y, z, whole_blocks(test))
end

local function placeholders(marks, ids)
	local count = 0
	for index = 1, columns.VOLUME do
		marks[index] = ids[index] == PENDING
		count = count + (marks[index] and 1 or 0)
	end
	return count
end

-- The lowest and the highest node of a column's land.
function mapgen.extent(x, z)
	return columns.corners(x, columns.bottom, z), select(2, columns.corners(x, mapgen.top, z))
end

-- In a task: turns a column's placeholders into land, all at once so that nobody is left standing on the rest.
function mapgen.fill_owed(key)
	local x, z = columns.position(key)
	local low, high = mapgen.extent(x, z)
	local inside = columns.corners(x, next(columns.generated(key)) or columns.bottom, z)
	live.service.in_generator_thread(inside, inside)
	footing.keep(low, high, function()
		for y = mapgen.top, columns.bottom, -1 do
			refill(x, y, z, placeholders)
		end
	end)
end

local function generate(low, high)
	local x, y, z = columns.index(low.x), columns.index(low.y), columns.index(low.z)
	local vm, key = minetest.get_mapgen_object("voxelmanip"), columns.key(x, z)
	if y < columns.bottom then -- the game's own depths, lit as its generator would have lit them
		vm:calc_lighting(vector.offset(low, 0, -1, 0), high)
		return vm:write_to_map()
	elseif columns.generated(key)[y] then -- it was deleted, or some of its mapblocks were lost in a crash
		local is_deleted = mapgen.deleted[minetest.hash_node_position(low)]
		mapgen.deleted[minetest.hash_node_position(low)] = nil
		return footing.keep(low, select(2, mapgen.extent(x, z)), function()
			refill(x, y, z, whole_blocks(function(_, empty) return is_deleted or empty end), vm)
		end)
	end
	columns.note_generated(key, y)
	local column = columns.get(key)
	if y > (column or mapgen).top then
		vm:set_lighting({day = 15, night = 0}, low, high)
		return vm:write_to_map()
	end
	set_land(vm, generating, column, y)
	undust(vm, column, x, y, z)
	vm:write_to_map()
	if column then
		worldbake.chunk_filled(low)
		worldbake.stock(column.contents)
	else
		state.add("owed", key)
	end
end

local function on_generated(low, high)
	generate(low, high)
	if low.y >= live.settings.bottom then
		live.generator.undo_flow(low, high)
	end
end

-- It goes first, so that other mods find the land there.
minetest.register_on_mods_loaded(function()
	minetest.callback_origins[on_generated] = {mod = "worldbake", name = "register_on_generated"}
	table.insert(minetest.registered_on_generateds, 1, on_generated)
end)

-- The map itself shows what is owed, should the record of it be lost.
minetest.register_lbm({
	name = "worldbake:owed",
	nodenames = {PENDING_NAME},
	run_at_every_load = true,
	action = function(position)
		if position.x % BLOCK == 0 and position.y % BLOCK == 0 and position.z % BLOCK == 0 then
			state.add("owed", columns.key_at(position))
		end
	end,
})

return mapgen
