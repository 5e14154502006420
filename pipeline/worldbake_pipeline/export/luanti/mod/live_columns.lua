-- The columns that the service has sent, in files. A column is a stack of mapchunks, and the base of the next merge.
local live = ...
local packets = live.packets
local columns = {}

local SIDE, START = 80, -32 -- a mapchunk's side, and where one starts
local VOLUME = SIDE ^ 3
local ZEROS, SUN = string.rep("\0", VOLUME), string.rep("\15", VOLUME)
local PLANES = {nodes = 2, light = 3, param2 = 4} -- the first mapchunk's parts. Part 1 is the column's surface.
local CACHED = 128
columns.SIDE, columns.VOLUME, columns.ZEROS, columns.SUN = SIDE, VOLUME, ZEROS, SUN

-- The number of the mapchunk that holds a coordinate.
function columns.index(coordinate)
	return math.floor((coordinate + 0.5 - START) / SIDE)
end

function columns.corners(x, y, z)
	local low = vector.new(START + x * SIDE, START + y * SIDE, START + z * SIDE)
	return low, vector.add(low, SIDE - 1)
end

function columns.key(x, z)
	return string.format("%d_%d", x, z)
end

function columns.key_at(position)
	return columns.key(columns.index(position.x), columns.index(position.z))
end

function columns.position(key)
	local x, z = key:match("^(-?%d+)_(-?%d+)$")
	return tonumber(x), tonumber(z)
end

columns.bottom = columns.index(live.settings.bottom)

-- The content id for a name from the service. One that the game lacks becomes stone, so that it leaves no hole.
local unknown = {}
function columns.content_id(name)
	assert(type(name) == "string", "a node's name is not a string")
	if minetest.registered_nodes[name] and minetest.get_content_id(name) ~= minetest.CONTENT_IGNORE then
		return minetest.get_content_id(name)
	end
	if not unknown[name] then
		unknown[name] = true
		live.log("warning", "this game has no node " .. name .. ", so stone takes its place")
	end
	return minetest.get_content_id(minetest.registered_nodes.mapgen_stone and "mapgen_stone" or "worldbake:edge")
end

local Column = {}
Column.__index = Column

-- One byte for each node of the mapchunk y, in the order [z][y][x]. Above the land there is sunlit air.
function Column:plane(name, y)
	local part = self.parts[PLANES[name] + 3 * (y - columns.bottom)]
	if part and part ~= "" then
		return packets.inflate(part, VOLUME)
	end
	return not part and name == "light" and SUN or ZEROS
end

local function parse(data, key)
	local header, parts = packets.unpack(data)
	assert(header.column == key and #parts % 3 == 1, "it is not that column")
	assert(type(header.stamp) == "string" and type(header.revision) == "number", "it has no stamp")
	local column = {key = key, data = data, parts = parts, stamp = header.stamp, revision = header.revision, ids = {}}
	column.contents = header.contents or {}
	for _, entry in ipairs(column.contents) do
		assert(vector.new(unpack(entry.position)) and type(entry.fields) == "table", "a node's contents are damaged")
	end
	column.top = columns.bottom + (#parts - 1) / 3 - 1
	for number = 0, 255 do
		column.ids[number] = columns.content_id(header.names[number + 1] or "air")
	end
	return setmetatable(column, Column)
end

-- A column from the service, with every part checked. Raises an error if it is damaged.
function columns.checked(data, key)
	local column = parse(data, key)
	for y = columns.bottom, column.top do
		for name in pairs(PLANES) do
			column:plane(name, y)
		end
	end
	return column
end

local folder = live.folder .. "/columns/"
minetest.mkdir(folder)
columns.stored = {} -- the set of keys that have a file
for _, name in ipairs(minetest.get_dir_list(folder, false)) do
	columns.stored[name] = columns.position(name) and true
end

local cache, cached = {}, 0

local function remember(key, column)
	if cached >= CACHED then
		cache, cached = {}, 0
	end
	cache[key], cached = column, cached + 1
	return column
end

function columns.get(key)
	if cache[key] or not columns.stored[key] then
		return cache[key]
	end
	local ok, column = pcall(parse, live.read(folder .. key), key)
	if ok then
		return remember(key, column)
	end
	live.log("warning", folder .. key .. " is damaged, and will be fetched again")
	columns.stored[key] = nil
end

local function write(path, data)
	assert(minetest.safe_file_write(path, data), "cannot write " .. path)
end

function columns.put(key, column)
	worldbake.add_surface(column.parts[1])
	write(folder .. key, column.data)
	columns.stored[key] = true
	remember(key, column)
end

local earlier = live.folder .. "/earlier/"
minetest.mkdir(earlier)

-- For a merge: like `put`, but it keeps the old base until the game has saved the merged map.
function columns.replace(key, column)
	local path = string.format("%s%s.%.0f", earlier, key, minetest.get_us_time())
	write(path, columns.get(key).data)
	live.state.after_save(function() os.remove(path) end)
	columns.put(key, column)
end

-- Where a crash has left an old base, keeps whichever of the two has the lower `cost(column)`.
function columns.recover(cost)
	for _, name in ipairs(minetest.get_dir_list(earlier, false)) do
		local key = name:match("^[^.]*")
		local ok, old = pcall(parse, live.read(earlier .. name), key)
		if ok and (not columns.get(key) or cost(old) < cost(columns.get(key))) then
			columns.put(key, old)
			live.state.add("stale", key)
		end
		os.remove(earlier .. name)
	end
end

-- Each column also has a file that lists the mapchunks that the game has generated in it.
local lists = live.folder .. "/generated/"
minetest.mkdir(lists)

-- A set of their y, which is empty if there are none.
function columns.generated(key)
	local found = {}
	for y in (live.read(lists .. key) or ""):gmatch("(-?%d+)\n") do
		found[tonumber(y)] = true
	end
	return found
end

function columns.note_generated(key, y)
	local file = io.open(lists .. key, "ab")
	if file then
		file:write(string.format("%d\n", y))
		file:close()
	end
end

return columns
