-- Loads a box, records it, lets the liquids run, records it again, and stops the server.
local folder = minetest.get_worldpath()
local file = io.open(folder .. "/probe.json")
local task = minetest.parse_json(file:read("*a"))
file:close()
local low, high = task.low, task.high

-- Runs of equal values, one slab of mapblocks after another, in the VoxelManip's own order.
local function record(name, getter)
	local out, values = io.open(folder .. "/" .. name .. ".txt", "w"), {}
	for z = low.z, high.z, 16 do
		local slab = VoxelManip({x = low.x, y = low.y, z = z}, {x = high.x, y = high.y, z = z})
		values = slab[getter](slab, values)
		local runs, start, count = {}, 1, 0
		for index = 2, #values + 1 do
			if values[index] ~= values[start] then
				runs[count + 1], runs[count + 2] = values[start], index - start
				start, count = index, count + 2
			end
		end
		out:write(table.concat(runs, " "), " ")
	end
	out:close()
end

local report, generating = {names = {}, walkable = {}, biomes = {}, transformed = 0, generated = 0}, false
minetest.register_on_liquid_transformed(function(positions)
	for _, at in ipairs(positions) do -- the game's own sea may run into its own caves
		if at.x >= low.x and at.x <= high.x and at.y >= low.y and at.z >= low.z and at.z <= high.z then
			report.transformed = report.transformed + 1
		end
	end
end)

local function start()
	minetest.load_area(low, high)
	record("nodes", "get_data")
	record("param2", "get_param2_data")
	if task.relight then
		record("light", "get_light_data")
		minetest.fix_light(low, high)
		record("relit", "get_light_data")
	end
	if task.wake then
		-- Loading wakes only the ends of each column of liquid. This wakes every node.
		local area = VoxelArea:new({MinEdge = low, MaxEdge = high})
		for index in area:iterp(low, high) do
			local position = area:position(index)
			if minetest.registered_nodes[minetest.get_node(position).name].liquidtype ~= "none" then
				minetest.transforming_liquid_add(position)
			end
		end
	end
	if task.generate then
		record("light", "get_light_data")
		generating = true
		minetest.emerge_area(task.generate[1], task.generate[2], function(_, action, remaining)
			report.generated = report.generated + (action == minetest.EMERGE_GENERATED and 1 or 0)
			generating = remaining > 0
		end)
	end
	if task.fell then -- the trunks up to that x go, and every leaf looks for its own
		for _, log in ipairs(minetest.find_nodes_in_area(low, {x = task.fell, y = high.y, z = high.z}, "group:tree")) do
			minetest.swap_node(log, {name = "default:stone"})
		end
		for _, leaf in ipairs(minetest.find_nodes_in_area(low, high, "group:leafdecay")) do
			minetest.registered_nodes[minetest.get_node(leaf).name].on_timer(leaf)
		end
	end
	if task.spill then
		minetest.set_node(task.spill, {name = "default:river_water_source"})
	end
end

local function finish()
	record("nodes_after", "get_data")
	record("param2_after", "get_param2_data")
	if task.generate then
		record("light_after", "get_light_data")
	end
	for name, node in pairs(minetest.registered_nodes) do
		report.names[name], report.walkable[name] = minetest.get_content_id(name), node.walkable
	end
	for index, position in ipairs(task.places or {}) do
		report.biomes[index] = minetest.get_biome_name(minetest.get_biome_data(position).biome)
	end
	report.known_biomes = {}
	for name in pairs(minetest.registered_biomes) do
		table.insert(report.known_biomes, name)
	end
	local player = {get_player_name = function() return "new" end, set_pos = function(_, at) report.spawn = at end}
	for _, callback in ipairs(minetest.registered_on_respawnplayers) do
		if minetest.callback_origins[callback].mod == "worldbake" then
			callback(player)
		end
	end
	minetest.safe_file_write(folder .. "/report.json", minetest.write_json(report))
	minetest.request_shutdown()
end

local steps = 0
minetest.register_globalstep(function()
	if generating then
		return
	end
	steps = steps + 1
	if steps == 1 then
		start()
	elseif steps == task.steps then
		finish()
	end
end)
