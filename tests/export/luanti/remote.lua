-- Runs the Lua that a test leaves in the world's folder, and writes back its result. See luanti_game.py.
local folder = minetest.get_worldpath()
remote = {}

-- `remote.emerging` counts the calls that have not finished.
remote.emerging = 0
function remote.emerge(low, high)
	remote.emerging = remote.emerging + 1
	minetest.emerge_area(low, high, function(_, _, remaining)
		remote.emerging = remote.emerging - (remaining == 0 and 1 or 0)
	end)
end

-- Writes a box's content ids as 16 bits each, in the VoxelManip's order, and returns its corners and the ids' names.
function remote.dump(low, high)
	local manip, names = VoxelManip(low, high), {}
	local data, file = manip:get_data(), assert(io.open(folder .. "/remote-nodes.bin", "wb"))
	local start = 1
	for index = 2, #data + 1 do
		local id = data[start]
		if data[index] ~= id then
			file:write(string.char(id % 256, math.floor(id / 256)):rep(index - start))
			names[minetest.get_name_from_content_id(id)], start = id, index
		end
	end
	file:close()
	return {corners = {manip:get_emerged_area()}, names = names}
end

minetest.register_globalstep(function()
	local file = io.open(folder .. "/remote-ask.lua")
	if file then
		local code = file:read("*a")
		file:close()
		os.remove(folder .. "/remote-ask.lua")
		minetest.safe_file_write(folder .. "/remote-answer.json", minetest.write_json({result = assert(loadstring(code))()}))
	end
end)
