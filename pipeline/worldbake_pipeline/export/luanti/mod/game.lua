-- Settings of the game that the baked land relies on.
local world = worldbake.world

-- The liquids were run to rest with these values, so the game must use the same.
minetest.register_on_mods_loaded(function()
	-- Only the game knows the flowing node of a liquid that the mapping did not list. A solid has none.
	for alias, source in pairs(world.aliases) do
		local flowing = (minetest.registered_nodes[source] or {}).liquid_alternative_flowing or ""
		minetest.register_alias(alias, flowing ~= "" and flowing or "air")
		if flowing ~= "" then
			world.liquids[flowing] = world.liquids[alias]
		end
		world.liquids[alias] = nil
	end
	for name, values in pairs(world.liquids) do
		if minetest.registered_nodes[name] then
			minetest.override_item(name, values)
		end
	end
end)

-- These crowns are wider than Minetest Game's own. With its radius, a felled tree would leave leaves in the air.
local default = rawget(_G, "default")
for trunk, leaves in pairs(world.crowns) do
	if default and default.register_leafdecay and minetest.registered_nodes[trunk] then
		default.register_leafdecay({trunks = {trunk}, leaves = leaves, radius = world.crown_radius})
	end
end

-- VoxeLibre takes all that is under its own floor for the void, so its floor is lowered to ours.
local mcl_vars = rawget(_G, "mcl_vars")
if mcl_vars and mcl_vars.mg_overworld_min and mcl_vars.mg_overworld_min > world.floor then
	local drop = mcl_vars.mg_overworld_min - world.floor
	for _, key in ipairs({"overworld_min", "bedrock_overworld_min", "bedrock_overworld_max", "lava_overworld_max"}) do
		mcl_vars["mg_" .. key] = mcl_vars["mg_" .. key] and mcl_vars["mg_" .. key] - drop
	end
end

-- A game that was made for singlenode names no ground for the generator.
for alias, block in pairs({stone = "stone", water_source = "sea", river_water_source = "water"}) do
	if not minetest.registered_aliases["mapgen_" .. alias] then
		minetest.register_alias("mapgen_" .. alias, world.nodes[block])
	end
end
