-- The binary form of columns and merges, as in live/packets.py. A packet is data only, and is checked before use.
local packets = {}
local CHECKSUM = 40 -- hex digits of SHA-1

function packets.pack(header, parts)
	header.lengths = {}
	for index, part in ipairs(parts) do
		header.lengths[index] = #part
	end
	local rest = minetest.write_json(header) .. "\n" .. table.concat(parts)
	return minetest.sha1(rest) .. rest
end

-- Returns the header and the list of parts, or raises an error.
function packets.unpack(data)
	assert(minetest.sha1(data:sub(CHECKSUM + 1)) == data:sub(1, CHECKSUM), "its checksum is wrong")
	local last = assert(data:find("\n", CHECKSUM + 1, true), "it has no header")
	local header, parts = minetest.parse_json(data:sub(CHECKSUM + 1, last)), {}
	assert(type(header) == "table", "its header is not an object")
	for index, length in ipairs(header.lengths) do
		parts[index], last = data:sub(last + 1, last + length), last + length
	end
	assert(last == #data, "its parts do not add up to its length")
	return header, parts
end

function packets.inflate(part, length)
	local bytes = minetest.decompress(part, "deflate")
	assert(#bytes == (length or #bytes), "a part has the wrong length")
	return bytes
end

return packets
