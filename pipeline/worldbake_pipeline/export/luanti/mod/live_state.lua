-- The work that is still to do, kept in a file so that it outlives a restart or a crash.
--
-- `owed` columns have placeholders in the map, and `stale` ones may differ from the service's. Both are sets of keys.
-- A key leaves the file only once the game has saved the map that the work changed.
local live = ...
local path = live.folder .. "/state.json"
local state = {owed = {}, stale = {}}

local SAVE_SECONDS = 2 * (tonumber(minetest.settings:get("server_map_save_interval")) or 5.3) + 1
local recorded, changed = {owed = {}, stale = {}}, false
local waiting, clock = {}, 0

function state.after_save(action)
	table.insert(waiting, {due = clock + SAVE_SECONDS, action = action})
end

function state.add(set, key)
	changed = changed or not recorded[set][key]
	state[set][key], recorded[set][key] = true, true
end

-- Call this once the work on a key is done. It was taken out of `state[set]` when the work began.
function state.retire(set, key)
	local ticket = {}
	recorded[set][key] = recorded[set][key] and ticket
	state.after_save(function()
		if recorded[set][key] == ticket and not state[set][key] then
			recorded[set][key], changed = nil, true
		end
	end)
end

-- All that differs up to this revision is in `stale`.
function state.advance(revision, fingerprint)
	changed = changed or fingerprint ~= state.fingerprint or revision ~= state.revision
	state.revision, state.fingerprint = revision, fingerprint
end

local function write()
	local keys = {}
	for set, members in pairs(recorded) do
		keys[set] = {}
		for key in pairs(members) do
			table.insert(keys[set], key)
		end
	end
	keys.revision, keys.fingerprint = state.revision, state.fingerprint
	changed = not minetest.safe_file_write(path, minetest.write_json(keys))
end

local function run_waiting(up_to)
	while waiting[1] and waiting[1].due <= up_to do
		local ok, cause = pcall(table.remove(waiting, 1).action)
		if not ok then
			live.log("error", cause)
		end
	end
	if changed then
		write()
	end
end

minetest.register_globalstep(function(seconds)
	clock = clock + seconds
	run_waiting(clock)
end)
minetest.register_on_shutdown(function()
	run_waiting(math.huge)
end)

local loaded = pcall(function()
	local keys = minetest.parse_json(assert(live.read(path)))
	for set in pairs(recorded) do
		for _, key in ipairs(keys[set] or {}) do
			state.add(set, key)
		end
	end
	state.advance(assert(keys.revision), assert(keys.fingerprint))
end)
if not loaded then -- a fingerprint that is not the revision's makes the service answer `everything`
	state.advance(0, "unknown")
end

return state
