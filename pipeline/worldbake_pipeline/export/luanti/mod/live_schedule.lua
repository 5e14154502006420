-- Decides which column to work on next: first the land around and ahead of the players, then what is owed or stale.
local live = ...
local columns, state, service, mapgen = live.columns, live.state, live.service, live.mapgen
local schedule = {}

local SIDE = columns.SIDE
-- The game asks for land this far from a player. Fetching further leaves time for the service to grow it.
local DEMAND = 16 * math.min(tonumber(minetest.settings:get("max_block_generate_distance")) or 10, 40)
local RADIUS, AHEAD_SECONDS, TOP_SPEED = DEMAND + math.min(DEMAND, 160), 10, 40
local SCOUT_SECONDS, SCOUT_REACH, SCOUT_STRIDE = 60, 1200, 240 -- a busy machine may take half a minute to grow a region
local AT_ONCE = 6 -- the game makes 8 requests at a time
local BACKGROUND = 3 * RADIUS -- the rank of work that nobody is waiting for
local PLAN_SECONDS, GROWING_SECONDS, AWAY_SECONDS, REFUSED_SECONDS = 0.25, 0.5, 2, 10
local POLL = "/changes?since=%d&fingerprint=%s&wait=15"

local busy, busy_count, merging = {}, 0, false
local not_before, clock = {}, 0 -- when a column may next be tried
local quiet_until = 0 -- while the service is away, one request at a time probes for it
local early = {} -- the revision of each column that is newer than the last list of changes
local last_failure

local function report(cause)
	if cause ~= last_failure then
		live.log("warning", cause)
	end
	last_failure = cause
end

-- In a task: brings one column up to date. Returns false if the service is still growing its land.
local function update(key)
	local old = columns.get(key)
	local request = live.packets.pack({column = key, stamp = old and old.stamp}, {live.layout})
	local status, data = service.request("/luanti/column", request)
	if status == 202 or status == 204 and old then
		return status == 204
	end
	local new = service.decoded(columns.checked, data, key)
	mapgen.top = math.max(mapgen.top, new.top)
	if old and next(columns.generated(key)) then
		while merging do -- a merge reads its neighbours' bases, so they must not change under it
			service.pause()
		end
		merging = key
		new = live.merge.update(key)
	else
		columns.put(key, new)
	end
	early[key] = new and new.revision > state.revision and new.revision or nil
	return new ~= nil
end

local next_plan = 0

local function start(key)
	local was_stale = state.stale[key]
	busy[key], busy_count, state.stale[key] = true, busy_count + 1, nil
	service.start(function() return update(key) end, function(ok, result)
		busy[key], busy_count, merging = nil, busy_count - 1, merging ~= key and merging
		if ok and result then
			not_before[key] = nil
			state.retire("stale", key)
		else
			not_before[key] = clock + (ok and GROWING_SECONDS or service.is_away and AWAY_SECONDS or REFUSED_SECONDS)
			if was_stale then
				state.add("stale", key)
			end
		end
		if not ok then
			quiet_until = service.is_away and clock + AWAY_SECONDS or 0
			report(result)
		end
		next_plan = 0
	end)
end

local function needs_service(key)
	return (state.stale[key] or not columns.stored[key]) and not busy[key] and (not_before[key] or 0) <= clock
end

-- Adds the columns within RADIUS of a position to `distances`, which has the least distance to each key.
local function add_near(distances, position, extra)
	for z = columns.index(position.z - RADIUS), columns.index(position.z + RADIUS) do
		for x = columns.index(position.x - RADIUS), columns.index(position.x + RADIUS) do
			local low, key = columns.corners(x, 0, z), columns.key(x, z)
			local east = math.max(low.x - position.x, position.x - low.x - SIDE, 0)
			local north = math.max(low.z - position.z, position.z - low.z - SIDE, 0)
			local distance = math.hypot(east, north)
			if distance <= RADIUS and needs_service(key) then
				distances[key] = math.min(distances[key] or math.huge, distance + extra)
			end
		end
	end
end

-- Adds a few columns far ahead of a fast player, so that the service grows their regions in good time, nearest first.
local function add_scouts(distances, position, velocity)
	local speed = math.hypot(velocity.x, velocity.z)
	for reach = 2 * SCOUT_STRIDE, math.min(speed * SCOUT_SECONDS, SCOUT_REACH), SCOUT_STRIDE do
		local east, north = velocity.x / speed, velocity.z / speed
		for side = -RADIUS, RADIUS, RADIUS do
			local key = columns.key_at(vector.offset(position, east * reach + north * side, 0, north * reach - east * side))
			if not distances[key] and needs_service(key) then
				distances[key] = BACKGROUND + reach
			end
		end
	end
end

-- The keys to work on next, in order, and the distance by which each was ranked.
local function make_plan()
	local distances, keys = {}, {}
	add_near(distances, worldbake.spawn_position(), RADIUS)
	for _, player in ipairs(minetest.get_connected_players()) do
		local position, velocity = player:get_pos(), player:get_velocity()
		local seconds = AHEAD_SECONDS * math.min(1, TOP_SPEED / math.max(vector.length(velocity), 1))
		add_near(distances, position, 0)
		add_near(distances, vector.add(position, vector.multiply(velocity, seconds)), DEMAND)
		add_scouts(distances, position, velocity)
	end
	for _, set in ipairs({state.owed, state.stale}) do
		local count = 0
		for key in pairs(set) do
			if count == AT_ONCE then
				break
			elseif not distances[key] and needs_service(key) then
				distances[key], count = set == state.owed and RADIUS or BACKGROUND, count + 1
			end
		end
	end
	for key in pairs(distances) do
		table.insert(keys, key)
	end
	table.sort(keys, function(one, other) return distances[one] < distances[other] end)
	return keys, distances
end

local filling = 0

local function fill_if_owed(key)
	if filling < AT_ONCE and state.owed[key] and columns.stored[key] and (not_before[key] or 0) <= clock then
		state.owed[key], filling = nil, filling + 1
		service.start(function() mapgen.fill_owed(key) end, function(ok, cause)
			filling = filling - 1
			if ok then
				state.retire("owed", key)
			else
				not_before[key] = clock + REFUSED_SECONDS
				state.add("owed", key)
				report(cause)
			end
		end)
	end
end

minetest.register_globalstep(function(seconds)
	clock = clock + seconds
	for _, player in ipairs(minetest.get_connected_players()) do
		fill_if_owed(columns.key_at(player:get_pos()))
	end
	for key in pairs(state.owed) do
		fill_if_owed(key)
	end
	if clock >= math.max(next_plan, quiet_until) then
		next_plan = clock + PLAN_SECONDS
		local keys, distances = make_plan()
		for _, key in ipairs(keys) do
			local is_slow = state.stale[key] or distances[key] >= BACKGROUND -- these leave room for the land that is near
			if busy_count < (service.is_away and 1 or is_slow and AT_ONCE / 2 or AT_ONCE) then
				start(key)
			end
		end
	end
end)

local function mark_stale(key)
	if columns.stored[key] or busy[key] then
		state.add("stale", key)
	end
end

local function each_column(visit, low, high)
	for z = columns.index(low.z), columns.index(high.z) do
		for x = columns.index(low.x), columns.index(high.x) do
			visit(columns.key(x, z))
		end
	end
end

-- Has the service check each column of a box that the game has.
function schedule.mark_box(low, high)
	each_column(mark_stale, low, high)
end

-- Marks the columns that a square of the world's cells can change. Light and liquids carry its change a little further.
local function mark_cells(x, z, side)
	local origin, reach = live.settings.origin, live.settings.reach
	local west, north = origin.x + x * side, origin.z - z * side
	schedule.mark_box({x = west - reach, z = north - side + 1 - reach}, {x = west + side - 1 + reach, z = north + reach})
end

local function apply_changes(data)
	local changes = assert(data:match("^{.*}%s*$") and minetest.parse_json(data), "it is not JSON")
	assert(changes.revision % 1 == 0 and changes.fingerprint:match("^%w+$"), "it names no revision")
	for key in pairs(changes.everything and columns.stored or {}) do
		mark_stale(key)
	end
	for key in pairs(changes.everything and busy or {}) do
		mark_stale(key)
	end
	for _, chunk in ipairs(changes.chunks) do
		mark_cells(chunk[1] % 2 ^ 16, chunk[3] % 2 ^ 16, 32)
	end
	for _, tile in ipairs(changes.tiles.biome or {}) do
		mark_cells(tile[1] % 2 ^ 16, tile[2] % 2 ^ 16, 256)
	end
	for key, revision in pairs(early) do
		if revision < changes.revision then -- a change that it holds may have been undone since
			mark_stale(key)
		end
		early[key] = revision > changes.revision and revision or nil
	end
	state.advance(changes.revision, changes.fingerprint)
end

local function follow_revisions()
	service.start(function()
		service.decoded(apply_changes, select(2, service.request(POLL:format(state.revision, state.fingerprint))))
	end, function(ok, cause)
		if not ok then
			report(cause)
		elseif not (next(state.owed) or next(state.stale)) then
			last_failure = nil
		end
		minetest.after(ok and PLAN_SECONDS or AWAY_SECONDS, follow_revisions)
	end)
end
minetest.after(0, follow_revisions)

-- For other mods, such as one that is about to teleport a player: fetches the land of a box without generating it.
function worldbake.fetch_area(first, last)
	each_column(function(key)
		if not columns.stored[key] then
			state.add("stale", key)
		end
	end, vector.sort(first, last))
end

-- For other mods: the last revision heard of, how many columns have placeholders or may be out of date, and why.
function worldbake.live_status()
	local status = {revision = state.revision, owed = 0, stale = 0, working = busy_count + filling}
	status.failure = last_failure and service.printable(last_failure)
	for _, set in ipairs({"owed", "stale"}) do
		for _ in pairs(state[set]) do
			status[set] = status[set] + 1
		end
	end
	return status
end

return schedule
