-- Requests to the service. They are made from tasks, which are coroutines, so the game never waits for one.
local live, http = ...
local service = {}

local TIMEOUT_SECONDS, BUSY_MICROSECONDS = 30, 20000
local url = (minetest.settings:get("worldbake.url") or live.settings.service):gsub("/+$", "")
local token = (minetest.settings:get("worldbake.token") or ""):trim()

-- Text from outside, made fit for one line of the log.
function service.printable(text)
	text = tostring(text)
	if token ~= "" then
		text = text:gsub(token:gsub("%p", "%%%0"), "[token]")
	end
	return (text:gsub("%c", " "):sub(1, 400))
end

local finishers, resumed_at = {}, 0

local function resume(task, ...)
	resumed_at = minetest.get_us_time()
	local ok, result = coroutine.resume(task, ...)
	if coroutine.status(task) == "dead" then
		local finish = finishers[task]
		finishers[task] = nil
		finish(ok, result)
	end
end

-- Runs `work` as a task, and then `finish(ok, result or error)`.
function service.start(work, finish)
	local task = coroutine.create(work)
	finishers[task] = finish
	resume(task)
end

-- In a task: lets the game run for one step.
function service.pause()
	minetest.after(0, resume, coroutine.running())
	coroutine.yield()
end

-- The same, if the task has held the game up for long enough.
function service.pause_if_due()
	if minetest.get_us_time() - resumed_at > BUSY_MICROSECONDS then
		service.pause()
	end
end

-- In a task: goes on in the generator's thread, once the mapblocks from `low` to `high` exist. A change that is made
-- there is safe. One made while a neighbour is generated would be undone by the generator's copy of its margin.
function service.in_generator_thread(low, high)
	local task = coroutine.running()
	minetest.emerge_area(low, high, function(_, action, remaining)
		if remaining == 0 and action ~= minetest.EMERGE_CANCELLED then
			resume(task)
		elseif remaining == 0 then
			minetest.after(0, resume, task, "the game cancelled a mapblock's generation")
		end
	end)
	local cause = coroutine.yield()
	assert(not cause, cause)
end

local function describe(reply)
	if reply.code == 401 then
		return "the service refuses the token. Set worldbake.token to its WORLDBAKE_TOKEN."
	elseif not reply.succeeded or reply.code == 0 then
		return "the service at " .. url .. " does not answer"
	end
	return "the service answers " .. reply.code .. ": " .. (reply.data:match('"detail": "(.*)"') or "no cause given")
end

-- In a task: the status and the body of a successful reply. Any other raises an error.
function service.request(path, body)
	local task, headers = coroutine.running(), {}
	if token ~= "" then
		table.insert(headers, "Authorization: Bearer " .. token)
	end
	if body then
		table.insert(headers, "Content-Type: application/octet-stream")
	end
	local request = {url = url .. live.settings.path .. path, method = body and "POST" or "GET", data = body}
	request.extra_headers, request.timeout = headers, TIMEOUT_SECONDS
	http.fetch(request, function(reply)
		resume(task, reply)
	end)
	local reply = coroutine.yield()
	service.is_away = not reply.succeeded or reply.code == 0 or reply.code == 401
	if service.is_away or reply.code >= 300 then
		error(describe(reply), 0)
	end
	return reply.code, reply.data
end

-- The result of `read(...)`, whose errors mean that a reply is damaged.
function service.decoded(read, ...)
	local ok, result = pcall(read, ...)
	if not ok then
		error("a reply of the service is damaged: " .. tostring(result):gsub("^.-%.lua:%d+: ", ""), 0)
	end
	return result
end

return service
