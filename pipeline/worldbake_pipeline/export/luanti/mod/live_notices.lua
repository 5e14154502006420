-- Tells players why they cannot go on, and admins how the mod is doing.
local live = ...
local columns, state = live.columns, live.state

local CHECK_SECONDS, NEAR = 2, 2
local waits = {} -- for each player, how many checks in a row have found them at land that is owed

local function is_waiting(position)
	for corner = 0, 3 do
		local near = vector.offset(position, NEAR * (corner % 2 * 2 - 1), 0, corner < 2 and -NEAR or NEAR)
		if state.owed[columns.key_at(near)] and position.y >= live.settings.bottom then
			return true
		end
	end
end

local function check()
	local earlier = waits
	waits = {}
	for _, player in ipairs(minetest.get_connected_players()) do
		local name = player:get_player_name()
		waits[name] = is_waiting(player:get_pos()) and (earlier[name] or 0) + 1 or nil
		if waits[name] == 2 then
			minetest.chat_send_player(name, "The land here is still on its way. You can go on once it has come.")
		end
	end
	minetest.after(CHECK_SECONDS, check)
end
minetest.after(CHECK_SECONDS, check)

minetest.register_chatcommand("worldbake", {
	description = "Show how far this world is behind its service",
	privs = {server = true},
	func = function()
		local status = worldbake.live_status()
		local text = "Revision %d. Columns: %d owed, %d to check, %d in work. %s"
		return true, text:format(status.revision, status.owed, status.stale, status.working, status.failure or "")
	end,
})
