-- Brings a played column up to a new revision. The service runs the merge rule, on what the players have changed.
local live = ...
local columns, packets, service, mapgen = live.columns, live.packets, live.service, live.mapgen
local differences = live.differences
local merge = {}

local VOLUME, HALO = columns.VOLUME, live.settings.halo
local RECORD = 7 -- bytes, little-endian: a node's index in 4, its name's number in 2, and its param2
local TRIES = 3
local ids, param2 = {}, {}
local floor, byte = math.floor, string.byte

local function encode(difference, numbers, names)
	local records = {}
	for index, state in pairs(difference) do
		local id = floor(state / 256)
		if not numbers[id] then
			numbers[id], names[#names + 1] = #names, minetest.get_name_from_content_id(id)
		end
		records[#records + 1] = string.char(
			index % 256, floor(index / 2 ^ 8) % 256, floor(index / 2 ^ 16) % 256, floor(index / 2 ^ 24),
			numbers[id] % 256, floor(numbers[id] / 256), state % 256
		)
	end
	return minetest.compress(table.concat(records), "deflate")
end

-- In a task: the request for a merge, and the column's own difference. It lets the game run as it reads the map.
local function describe(key)
	local x, z = columns.position(key)
	local low, high = mapgen.extent(x, z)
	low, high = vector.offset(low, -HALO, 0, -HALO), vector.offset(high, HALO, 0, HALO)
	local header = {column = key, names = {}, anchors = {}, survey = worldbake.survey()}
	local parts, numbers, difference = {live.layout}, {}, nil
	for _, place in ipairs({0, 1, 2, 3, 5, 6, 7, 8, 4}) do -- its own is last, and so the freshest
		local column = columns.get(columns.key(x + place % 3 - 1, z + floor(place / 3) - 1))
		if column then
			difference = differences.find(column, low, high, service.pause_if_due)
			parts[#parts + 1], parts[#parts + 2] = column.data, encode(difference, numbers, header.names)
		end
	end
	for _, position in ipairs(minetest.find_nodes_with_meta(low, high)) do
		if not worldbake.is_as_stocked(position) then
			table.insert(header.anchors, {position.x, position.y, position.z})
		end
	end
	return packets.pack(header, parts), difference
end

-- Calls `visit(index, name, param2)` for each record.
local function each_record(records, names, visit)
	for first = 1, #records, RECORD do
		local a, b, c, d, low, high, value = byte(records, first, first + RECORD - 1)
		visit(a + b * 2 ^ 8 + c * 2 ^ 16 + d * 2 ^ 24, names[low + high * 256 + 1], value)
	end
end

-- The next base, and the records of the nodes to set in each mapchunk. All is checked before any is used.
local function read_reply(data, key)
	local header, parts = packets.unpack(data)
	local reply = {base = columns.checked(parts[1], key), names = header.names, conflicts = header.conflicts + 0, chunks = {}}
	for part = 2, #parts do
		local records = packets.inflate(parts[part])
		each_record(records, header.names, function(index, name, value)
			assert(floor(index / VOLUME) == part - 2 and type(name) == "string" and value, "a node is out of place")
		end)
		reply.chunks[columns.bottom + part - 2] = records ~= "" and records or nil
	end
	return reply
end

-- Sets the reply's nodes in the mapchunk y, except those in the set `spared`.
local function write_chunk(x, y, z, reply, spared)
	local vm, known = VoxelManip(columns.corners(x, y, z)), {}
	vm:get_data(ids)
	vm:get_param2_data(param2)
	local light = vm:get_light_data() -- the game lights the map anew, but would leave old light in opaque nodes
	each_record(reply.chunks[y], reply.names, function(index, name, value)
		local place = index % VOLUME + 1
		if not spared[index] and ids[place] ~= minetest.CONTENT_IGNORE and ids[place] ~= mapgen.PENDING then
			known[name] = known[name] or columns.content_id(name)
			ids[place], param2[place], light[place] = known[name], value, 0
		end
	end)
	vm:set_data(ids)
	vm:set_param2_data(param2)
	vm:set_light_data(light)
	vm:write_to_map(true)
end

-- The ends of a line from a column's lowest generated mapchunk up to `top`. The game lights from the top down, and
-- would take a mapchunk that is missing for sunlight.
local function upwards(x, z, top)
	local lowest = top
	for y in pairs(columns.generated(columns.key(x, z))) do
		lowest = math.min(lowest, y)
	end
	return columns.corners(x, lowest, z), (columns.corners(x, top, z))
end

local function apply(key, reply, spared)
	local x, z = columns.position(key)
	local low, high = mapgen.extent(x, z)
	local generated = columns.generated(key)
	local ours = {} -- the name of each node whose metadata goes with it
	for _, position in ipairs(minetest.find_nodes_with_meta(low, high)) do
		ours[position] = worldbake.is_as_stocked(position) and minetest.get_node(position).name or nil
	end
	columns.replace(key, reply.base)
	live.footing.keep(low, high, function()
		for y = mapgen.top + 1, columns.bottom, -1 do
			if generated[y] and reply.chunks[y] then
				write_chunk(x, y, z, reply, spared)
			end
		end
	end)
	for position, name in pairs(ours) do
		if minetest.get_node(position).name ~= name then
			worldbake.unstock(position)
		end
	end
	worldbake.stock(reply.base.contents)
	if reply.conflicts > 0 then
		local text = "revision %d gives way to what is built from x = %d, z = %d to x = %d, z = %d, in %d nodes"
		live.log("action", text:format(reply.base.revision, low.x, low.z, high.x, high.z, reply.conflicts))
	end
end

-- In a task. It returns the column's new base, or nil if the service is still growing the land around it.
function merge.update(key)
	local x, z = columns.position(key)
	for try = 1, TRIES do
		local request, sent = describe(key)
		local status, data = service.request("/luanti/merge", request)
		if status ~= 200 then
			return
		end
		local reply, old = service.decoded(read_reply, data, key), columns.get(key)
		service.in_generator_thread(upwards(x, z, math.max(reply.base.top, old.top)))
		-- What was built meanwhile deserves its ground too. But a farm or a machine never stands still.
		local changed_since = differences.between(sent, differences.find(old))
		if not (next(changed_since) and next(reply.chunks)) or try == TRIES then
			apply(key, reply, changed_since)
			return reply.base
		end
	end
end

return merge
