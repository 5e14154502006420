-- The generator never runs on baked land, so its ores are added when a player first comes near a mapchunk: those of
-- other mods anywhere in our rock, and the game's own in the plain stone under the world's floor.
local world, storage, MAPCHUNK = worldbake.world, worldbake.storage, worldbake.MAPCHUNK
local REACH = 40 -- nodes from a player
-- The ores' nodes, in the order in which this world met them. A mapchunk's record is how many of them it has had.
local LIST = minetest.get_worldpath() .. "/worldbake-ores.txt"

local ores, count -- by content id: the node's place in the list, and its definitions
local finished = {}
local before, after = {}, {}

local function read_list()
	local names, file = {}, io.open(LIST)
	if file then
		for name in file:lines() do
			names[#names + 1] = name
		end
		file:close()
	elseif minetest.get_gametime() > 10 then
		storage:set_int("played without ores", 1)
	end
	return names
end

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
			local top = definition.y_max or 31000
			table.insert(ores[id], {
				low = math.max(definition.y_min or -31000, world.bedrock + 1),
				high = world.ore_mods[node.name:match("^[^:]*")] and math.min(top, world.floor) or top,
				biomes = type(definition.biomes) == "string" and {definition.biomes} or definition.biomes,
			})
		end
	end
	count = #names
	minetest.safe_file_write(LIST, table.concat(names, "\n"))
end

-- Outside its own generator the engine ignores an ore's biomes. Games name a biome's depths "<biome>_under...".
local function suits(ore, position)
	local index = worldbake.surface(position.x, position.z)
	local ours = world.biomes[index or 0]
	for _, band in ipairs(ore) do
		local found = not band.biomes or #band.biomes == 0
		for _, biome in ipairs(ours and band.biomes or {}) do
			found = found or biome == ours or tostring(biome):find(ours .. "_under", 1, true) == 1
		end
		if found and position.y >= band.low and position.y <= band.high then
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

-- The engine places every registered ore, and only the wanted ones are kept.
local function place(wanted, minp, maxp, only_buried)
	local manip = VoxelManip(minp, maxp)
	local area = VoxelArea:new({MinEdge = minp, MaxEdge = maxp})
	manip:get_data(before)
	minetest.generate_ores(manip, minp, maxp)
	manip:get_data(after)
	local changed = false
	for index = 1, #after do
		local id = after[index]
		if id ~= before[index] then
			if wanted[id] and suits(wanted[id], area:position(index)) and (not only_buried or is_buried(area, index)) then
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
	return "ores " .. minetest.pos_to_string(minp)
end

-- Returns whether it took any time.
local function add_ores(minp)
	local name, maxp = key(minp), vector.add(minp, MAPCHUNK - 1)
	if finished[name] or minp.y < world.bottom or not worldbake.is_written(minp.x, minp.z) then
		return false
	end
	finished[name] = true
	local had = tonumber(storage:get_string(name))
	local wanted = due(had or 0, minp, maxp)
	if wanted then
		-- Where players have been, stone that shows may be a wall of theirs.
		place(wanted, minp, maxp, had or storage:get_int("played without ores") == 1)
	end
	storage:set_string(name, tostring(count))
	return wanted
end

-- To be called when a mapchunk has been filled with new land, which has none of these ores yet. If part of
-- it was `played` in, they go only where they are buried.
function worldbake.chunk_filled(minp, played)
	finished[key(minp)] = nil
	storage:set_string(key(minp), played and "0" or "")
end

minetest.register_globalstep(function()
	if not ores then
		find_ores() -- some games register theirs after every mod has loaded
	end
	for _, player in ipairs(minetest.get_connected_players()) do
		local position = vector.round(player:get_pos())
		for corner = 0, 7 do
			local side = vector.new(corner % 2, math.floor(corner / 2) % 2, math.floor(corner / 4))
			local node = vector.add(vector.subtract(position, REACH), vector.multiply(side, 2 * REACH))
			if add_ores(vector.apply(node, worldbake.chunk_start)) then
				return -- one mapchunk in a step
			end
		end
	end
end)
