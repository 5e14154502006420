-- Makes the game's generator leave only dark air above its own depths, and so leave the neighbouring mapchunks alone.
--
-- Its light would leak into their caves, and so would its sea, which newer servers run before a mod can replace it.
local live = ...
local get_setting = minetest.get_mapgen_setting
local water_level = string.format("%d", live.settings.water_level)

-- Newer servers choose one thread for this generator when the setting is 0, and older ones choose many.
local threads = tonumber(minetest.settings:get("num_emerge_threads")) or 1
if threads > 1 or threads < 1 and not minetest.features.chunksize_vector then
	error("num_emerge_threads must be 1 in this world. With more, the game writes air over the land beside it.", 0)
end

minetest.register_on_mods_loaded(function()
	local flags = get_setting("mg_flags"):gsub("%a*light", "nolight")
	minetest.set_mapgen_setting("mg_flags", flags:find("nolight") and flags or flags .. ", nolight", true)
	minetest.set_mapgen_setting("water_level", string.format("%d", live.settings.bottom - 1), true)
end)

-- Newer servers also run the liquids beside a new mapchunk while it is still air, so a stream that comes from it dries.
local generator, last_flow = {}, nil
minetest.register_on_liquid_transformed(function(positions, nodes)
	last_flow = {positions = positions, nodes = nodes}
end)
minetest.register_globalstep(function()
	last_flow = nil
end)

-- Takes that flow back, once the mapchunk has its land. The game looks at those nodes again, so a true flow is not lost.
function generator.undo_flow(low, high)
	local flow, chunk = last_flow, VoxelArea:new({MinEdge = low, MaxEdge = high})
	local around = VoxelArea:new({MinEdge = vector.subtract(low, 16), MaxEdge = vector.add(high, 16)})
	last_flow = nil
	for index = flow and #flow.positions or 0, 1, -1 do
		local position = flow.positions[index]
		if around:containsp(position) and not chunk:containsp(position) then
			local now = minetest.registered_nodes[minetest.get_node(position).name] or {}
			if now.name == "air" or now.liquidtype and now.liquidtype ~= "none" then
				minetest.swap_node(position, flow.nodes[index])
			end
		end
	end
end

-- Mods must still learn the true level, now and as they load the next time. The game writes the file at its first save.
function minetest.get_mapgen_setting(name)
	return name == "water_level" and water_level or get_setting(name)
end

live.state.after_save(function()
	local path = minetest.get_worldpath() .. "/map_meta.txt"
	minetest.safe_file_write(path, (live.read(path):gsub("%f[%w_]water_level = [^\n]*", "water_level = " .. water_level)))
end)

return generator
