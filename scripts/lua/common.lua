-- What batch.lua and the engine both use.

-- Returns 16 digits, higher than any before: a token, or a rank of arrival.
local function next_token(shard)
  local token = tonumber(shard.token) + 1
  shard.token = string.format('%016d', token > shard.micros and token or shard.micros)
  return shard.token
end

-- Runs a command on a list that may be longer than unpack can take.
local function call_on(list, length, command, key)
  for from = 1, length, 2000 do
    redis.call(command, key, unpack(list, from, length < from + 2000 and length or from + 1999))
  end
end

