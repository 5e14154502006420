-- The land's biome, ground and water, for each square of 4 x 4 columns. The files hold a record for each column of
-- mapchunks: its first mapblock's x and z, then its squares by rows from the south-west. Numbers are big-endian.
local world, MAPCHUNK = worldbake.world, worldbake.MAPCHUNK
local SQUARE, SQUARE_BYTES, HEAD_BYTES, MAP_BLOCKS = 4, 5, 4, 2048
local ACROSS = MAPCHUNK / SQUARE
local RECORD_BYTES = HEAD_BYTES + ACROSS * ACROSS * SQUARE_BYTES
local ADDED = minetest.get_worldpath() .. "/worldbake-surface.bin"

local records = {} -- by a record's head, as one number: its file, and where its squares start
local added

local function index(file, start)
	local size = file:seek("end")
	for offset = start, size - RECORD_BYTES, RECORD_BYTES do
		file:seek("set", offset)
		local a, b, c, d = file:read(HEAD_BYTES):byte(1, HEAD_BYTES)
		records[((a * 256 + b) * 256 + c) * 256 + d] = {file = file, offset = offset + HEAD_BYTES}
	end
end

index(assert(io.open(worldbake.folder .. "/surface.bin", "rb")), 0)
if world.live then
	assert(io.open(ADDED, "ab")):close()
	added = assert(io.open(ADDED, "r+b"))
	index(added, 0)
end

-- Keeps more records in a live world. A later one replaces an earlier.
function worldbake.add_surface(bytes)
	assert(#bytes % RECORD_BYTES == 0, "not whole records of the surface")
	local size = added:seek("end")
	local start = added:seek("set", size - size % RECORD_BYTES) -- a crash may have left half a record
	added:write(bytes)
	added:flush()
	index(added, start)
end

local function record_at(x, z)
	local west, south = worldbake.chunk_start(x), worldbake.chunk_start(z)
	return records[(west / 16 + MAP_BLOCKS) * 65536 + south / 16 + MAP_BLOCKS], x - west, z - south
end

-- Whether a column lies in mapchunks that worldbake made.
function worldbake.is_written(x, z)
	return record_at(x, z) ~= nil
end

function worldbake.in_window(x, z)
	local window = world.window
	return x >= window.west and x <= window.east and z >= window.south and z <= window.north
end

-- An index into world.biomes or 0, and the y of the ground and of the water. Nothing, if there is no baked land.
function worldbake.surface(x, z)
	local record, east, north = record_at(x, z)
	if not record or not worldbake.in_window(x, z) then
		return
	end
	local square = math.floor(north / SQUARE) * ACROSS + math.floor(east / SQUARE)
	record.file:seek("set", record.offset + square * SQUARE_BYTES)
	local biome, a, b, c, d = record.file:read(SQUARE_BYTES):byte(1, SQUARE_BYTES)
	if a + b > 0 then
		return biome, world.floor + a * 256 + b, world.floor + c * 256 + d
	end
end

-- A live world makes its land as players come.
function worldbake.is_land(x, z)
	return world.live and worldbake.in_window(x, z) or worldbake.surface(x, z) ~= nil
end
