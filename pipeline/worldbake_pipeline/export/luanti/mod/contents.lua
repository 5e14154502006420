-- Chests, spawners, and other nodes of structures that need metadata. contents.py says what the field `worldbake` means.
local STOCKED, MOB = "worldbake", "worldbake_mob"

local function stock_list(meta)
	local items = {"stocked"}
	for _, list in pairs(meta:get_inventory():get_lists()) do
		for _, stack in ipairs(list) do
			items[#items + 1] = not stack:is_empty() and stack:to_string() or nil
		end
	end
	return table.concat(items, ";")
end

-- Whether a node's metadata is ours, and no player has changed what it holds.
function worldbake.is_as_stocked(position)
	local meta = minetest.get_meta(position)
	return meta:get_string(STOCKED) == stock_list(meta)
end

local function has_metadata(position)
	local held = minetest.get_meta(position):to_table()
	return held and (next(held.fields) or next(held.inventory))
end

local function key_of(position)
	return "stocked " .. minetest.pos_to_string(position)
end

-- For a node that a merge has taken away before anybody used it.
function worldbake.unstock(position)
	minetest.get_meta(position):from_table(nil)
	worldbake.storage:set_string(key_of(position), "")
end

-- Fills those of a live column's nodes that have come into the map. None is ever filled twice.
function worldbake.stock(contents)
	for _, entry in ipairs(contents) do
		local position = vector.new(unpack(entry.position))
		local key = key_of(position)
		if minetest.get_node(position).name == entry.node and not worldbake.storage:contains(key) then
			worldbake.storage:set_int(key, 1)
			if not has_metadata(position) or worldbake.is_as_stocked(position) then
				local meta = minetest.get_meta(position)
				meta:from_table({fields = entry.fields})
				if entry.items and entry.items[1] then
					meta:get_inventory():set_size("main", #entry.items)
					meta:get_inventory():set_list("main", entry.items)
				end
			end
		end
	end
end

-- A node that was written into the map was never constructed, so a furnace would have no slots.
local function construct(position, node)
	local meta, on_construct = minetest.get_meta(position), minetest.registered_nodes[node.name].on_construct
	local spawners = rawget(_G, "mcl_mobspawners")
	if meta:contains(MOB) and spawners and minetest.registered_entities[meta:get_string(MOB)] then
		spawners.setup_spawner(position, meta:get_string(MOB))
		meta:set_string(MOB, "")
	elseif on_construct and not has_metadata(position) then
		on_construct(position)
		meta:set_string(STOCKED, stock_list(meta))
	end
end

minetest.register_lbm({
	name = "worldbake:construct",
	nodenames = worldbake.world.constructed or {},
	run_at_every_load = true,
	action = construct,
})
