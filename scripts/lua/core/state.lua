-- What the engine keeps for the length of a batch.

local STATE, DUE, INDEX = KEYS[1], KEYS[2], KEYS[3]
local EVERY_LOCK, NEVER, UNKNOWN = '', 9999999999999, -1
local call, find_text, format, match, min, sub = redis.call, string.find, string.format, string.match, math.min, string.sub

local opened = {} -- field -> lock
local requests = {} -- text -> request
local dues = {} -- member of DUE -> its new score, or false to delete it
local changes, changed = {}, 0 -- member of INDEX -> whether it is to be there
local mail, told = {}, 0 -- client -> lines, and how many of them are for watchers

-- How many tickets the batch may still spend on bringing locks up to date; see settle.lua.
local budget = 256

-- Times as 13 digits, and digits as numbers. Lua is slow at both, and a batch has few different ones.
-- It is not for durations: miniredis would make an array as long as such a key is large.
local digits = setmetatable({}, {__index = function(known, n)
  local other = type(n) == 'number' and format('%013d', n) or tonumber(n)
  known[n] = other
  return other
end})

-- The engine beyond its core, by the names that lua.go gives. Each is built when first looked up.
local build
local parts = setmetatable({}, {__index = function(built, name)
  built[name] = build(name)
  return built[name]
end})

