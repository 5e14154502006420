-- What this game does with no player's help, so that an update does not take it for building.
local FILE = minetest.get_worldpath() .. "/worldbake-survey.json"
local survey

function worldbake.survey()
	if survey then
		return survey
	end
	survey = {aliases = {}, ores = {}, plants = {}}
	for old, new in pairs(minetest.registered_aliases) do
		if old:find(":") and minetest.registered_nodes[new] then
			survey.aliases[old] = new
		end
	end
	for _, ore in pairs(minetest.registered_ores) do
		if table.indexof(survey.ores, ore.ore) < 0 then
			table.insert(survey.ores, ore.ore)
		end
	end
	for name, node in pairs(minetest.registered_nodes) do
		if minetest.get_item_group(name, "flora") > 0 and not node.walkable then
			table.insert(survey.plants, name)
		end
	end
	return survey
end

-- Some games register their ores after every mod has loaded.
minetest.after(0, function()
	minetest.safe_file_write(FILE, minetest.write_json(worldbake.survey()))
end)
