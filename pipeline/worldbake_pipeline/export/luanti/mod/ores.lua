-- The generator never runs on baked land, so its ores are added before anyone sees a mapchunk: those of other mods
-- anywhere in our rock, and the game's own in the plain stone under the world's floor.
local world, storage, MAPCHUNK = worldbake.world, worldbake.storage, worldbake.MAPCHUNK
local REACH = 40 -- nodes from a player, sideways and up. It has no limit downward, where quarries dig.
-- The ores' nodes, in the order in which this world met them. A mapchunk's record is how many of them it has had.
local LIST = minetest.get_worldpath() .. "/worldbake-ores.txt"
local PLAYED, PREFIX = "played without ores", "ores "
-- A record also names the land that it is for. An update may have brought new rock, so every ore is then tried again.
local window = world.window
local LAND = table.concat({world.revision, window.west, window.east, window.south, window.north}, ",")
local load_area, emerge_area = minetest.load_area, minetest.emerge_area

local ores, count -- by content id: the node's place in the list, and the bands in which it is wanted
local has_others = false -- whether any is wanted over the floor
local finished, queued = {}, {} -- by the hash of a mapchunk's first node
local before, after = {}, {}

local function read_list()
	local names, file = {}, io.open(LIST)
	if not file then
		storage:set_int(PLAYED, minetest.get_gametime() > 10 and 1 or 0)
		return names
	end
	for name in file:lines() do
		names[#names + 1] = name
	end
	file:close()
	-- A new export leaves the list empty, and the records are then those of the map that it replaced.
	for name in pairs(#names == 0 and storage:to_table().fields or {}) do
		if name == PLAYED or name:sub(1, #PREFIX) == PREFIX then
			storage:set_string(name, "")
		end
	end
	return names
end

-- The engine does not say which mod registered an ore. The bake has laid the game's own veins, blobs and strata.
local function is_baked(definition, name)
	return world.baked[name] or world.game_mods[name:match("^[^:]*")] and definition.ore_type ~= "scatter"
end

local function biome_names(biomes)
	local names = {}
	for index, biome in ipairs(type(biomes) == "table" and (biomes.name and {biomes} or biomes) or {biomes}) do
		names[index] = type(biome) == "number" and minetest.get_biome_name(biome) or biome.name or biome
	end
	return names
end

-- This waits until it is needed, since some games register their ores after every mod has loaded.
local function find_ores()
	local names = read_list()
	ores = {}
	for _, definition in pairs(minetest.registered_ores) do
		local node = minetest.registered_nodes[definition.ore]
		if node and node.walkable then
			if table.indexof(names, node.name) < 0 then
				names[#names + 1] = node.name
			end
			local id = minetest.get_content_id(node.name)
			ores[id] = ores[id] or {place = table.indexof(names, node.name)}
			local band = {
				low = math.max(definition.y_min or world.bottom, world.bottom, world.bedrock + 1),
				high = math.min(definition.y_max or world.top, is_baked(definition, node.name) and world.floor - 1 or world.top),
				biomes = biome_names(definition.biomes),
				is_other = not is_baked(definition, node.name),
			}
			if band.low <= band.high then
				table.insert(ores[id], band)
				has_others = has_others or band.is_other
			end
		end
	end
	count = #names
	minetest.safe_file_write(LIST, table.concat(names, "\n"))
end

-- Outside its own generator the engine ignores an ore's biomes. Games name a biome's depths "<biome>_under...".
local function in_biomes(biomes, position)
	local ours = world.biomes[worldbake.surface(position.x, position.z) or 0]
	for _, biome in ipairs(ours and biomes or {}) do
		if biome == ours or biome:find(ours .. "_under", 1, true) == 1 then
			return true
		end
	end
end

local function suits(ore, position)
	for _, band in ipairs(ore) do
		if position.y >= band.low and position.y <= band.high and (#band.biomes == 0 or in_biomes(band.biomes, position)) then
			return true
		end
	end
end

local function due(had, minp, maxp)
	local wanted = {}
	for id, ore in pairs(ores) do
		for _, band in ipairs(ore.place > had and ore or {}) do
			if math.max(band.low, minp.y) <= math.min(band.high, maxp.y) then
				wanted[id] = ore
			end
		end
	end
	return next(wanted) and wanted
end

local function is_buried(area, index)
	for _, step in ipairs({1, -1, area.ystride, -area.ystride, area.zstride, -area.zstride}) do
		local node = before[index + step] and minetest.registered_nodes[minetest.get_name_from_content_id(before[index + step])]
		if not (node and node.is_ground_content and node.drawtype == "normal") then
			return false
		end
	end
	return true
end

local function in_mapblock(id, position)
	return ("%d %d %d %d"):format(id, math.floor(position.x / 16), math.floor(position.y / 16), math.floor(position.z / 16))
end

-- The engine places every registered ore, and only the wanted ones are kept. Where a mapchunk `is_old`, stone that
-- shows may be a player's wall, and a mapblock that has an ore gets no more: a new mod moves the veins of the others.
local function place(wanted, minp, maxp, is_old)
	local manip = VoxelManip(minp, maxp)
	local area = VoxelArea:new({MinEdge = minp, MaxEdge = maxp})
	manip:get_data(before)
	minetest.generate_ores(manip, minp, maxp)
	manip:get_data(after)
	local changed, present = false, {}
	for index = 1, is_old and #before or 0 do
		if wanted[before[index]] then
			present[in_mapblock(before[index], area:position(index))] = true
		end
	end
	for index = 1, #after do
		local id = after[index]
		if id ~= before[index] then
			local position = wanted[id] and area:position(index)
			local fits = position and suits(wanted[id], position)
			if fits and (not is_old or not present[in_mapblock(id, position)] and is_buried(area, index)) then
				changed = true
			else
				after[index] = before[index]
			end
		end
	end
	if changed then
		manip:set_data(after)
		manip:write_to_map(false)
	end
end

local function key(minp)
	return PREFIX .. minetest.pos_to_string(minp)
end

local function has_emerged(action)
	return action ~= minetest.EMERGE_CANCELLED and action ~= minetest.EMERGE_ERRORED
end

-- If it `can_wait`, this is done in the generator's thread. The generator copies a margin of each mapchunk's neighbours
-- and writes it back, which undoes any change that was made there meanwhile.
local function add_ores(minp, can_wait)
	local hash = minetest.hash_node_position(minp)
	if finished[hash] or can_wait and queued[hash] then
		return
	elseif minp.y < world.bottom or minp.y > world.top or not worldbake.is_written(minp.x, minp.z) then
		return
	end
	local maxp, middle = vector.add(minp, MAPCHUNK - 1), vector.add(minp, MAPCHUNK / 2)
	local had, land = storage:get_string(key(minp)):match("^(%d+) ?(.*)")
	had = had and (land == LAND and tonumber(had) or 0)
	local wanted = due(had or 0, minp, maxp)
	finished[hash] = true
	if wanted then
		load_area(middle)
		if minetest.get_node(middle).name == "ignore" then
			return -- it is sky, or a live world has yet to fill it
		elseif can_wait then
			finished[hash], queued[hash] = nil, true
			return emerge_area(middle, middle, function(_, action)
				queued[hash] = nil
				return has_emerged(action) and add_ores(minp)
			end)
		end
		place(wanted, minp, maxp, had or storage:get_int(PLAYED) == 1)
	end
	storage:set_string(key(minp), count .. " " .. LAND)
end

local function add_ores_in(first, last, can_wait)
	local low, high = vector.sort(vector.round(first), vector.round(last))
	low, high = vector.apply(low, worldbake.chunk_start), vector.apply(high, worldbake.chunk_start)
	for y = math.min(high.y, worldbake.chunk_start(world.top)), math.max(low.y, world.bottom), -MAPCHUNK do
		for z = low.z, high.z, MAPCHUNK do
			for x = low.x, high.x, MAPCHUNK do
				add_ores(vector.new(x, y, z), can_wait)
			end
		end
	end
end

-- To be called when a mapchunk has been filled with new land, which has none of these ores yet. If part of
-- it was `played` in, they go only where they are buried.
function worldbake.chunk_filled(minp, played)
	finished[minetest.hash_node_position(minp)] = nil
	storage:set_string(key(minp), played and "0" or "")
end

local function is_ready()
	if not ores and minetest.get_gametime() then
		find_ores()
	end
	return ores
end

minetest.register_globalstep(function()
	for _, player in ipairs(is_ready() and minetest.get_connected_players() or {}) do
		local position = player:get_pos()
		local low = vector.new(position.x - REACH, world.bottom, position.z - REACH)
		if position.y + REACH >= world.bottom then
			add_ores_in(low, vector.add(position, REACH), true)
		end
	end
end)

-- Machines and /emergeblocks reach land that no player is near. Without other mods' ores, they change nothing in it.
function minetest.load_area(first, last)
	load_area(first, last)
	if is_ready() and has_others then
		add_ores_in(first, last or first)
	end
end

function minetest.emerge_area(first, last, callback, argument)
	if not (is_ready() and has_others) then
		return emerge_area(first, last, callback, argument)
	end
	return emerge_area(first, last, function(block, action, ...)
		if has_emerged(action) then
			add_ores(vector.apply(vector.multiply(block, 16), worldbake.chunk_start))
		end
		return callback and callback(block, action, ...)
	end, argument)
end
