-- One call on one shard: its arguments, its clock and its buffered writes.
--
-- KEYS    state (hash), due (sorted set), index (sorted set)
-- ARGV    format, not_after, sequence, slot,
--         the lock field of each operation,
--         the verb, subject and number of each operation
-- Result  {now, 1 if overdue work is left, one line of answer per operation},
--         without the lines if the batch came too late to run
--
-- Times are milliseconds on the server's clock. The client escapes names and
-- owners, so every record, answer and notice is a line of plain words.

local STATE, DUE, INDEX = KEYS[1], KEYS[2], KEYS[3]
local EVERY_LOCK = 'L' -- the nameless lock, whose watchers hear of all others
local NEVER = 9999999999999

local call, format = redis.call, string.format
local count = (#ARGV - 4) / 4

local time = call('TIME')
local micros = tonumber(time[1]) * 1000000 + tonumber(time[2])
local now = (micros - micros % 1000) / 1000

-- The shard's record and the slot's, followed by that of each operation's lock.
local stored = call('HMGET', STATE, 'format', 'token', 'due', EVERY_LOCK, unpack(ARGV, 4, 4 + count))
local shard = {
  token = stored[2] or '0',
  due = tonumber(stored[3] or NEVER), -- nothing in DUE comes earlier
  watchers = stored[4],
}

local writes = {} -- field of STATE -> its new value, or false to delete it
local dues = {} -- member of DUE -> its new score, or false to delete it
local opened = {} -- field -> the lock, once the engine has decoded it

-- Returns 16 digits, higher than any before: a token, or a rank of arrival.
local function next_token()
  local token = tonumber(shard.token) + 1
  shard.token = format('%016d', token > micros and token or micros)
  writes.token = shard.token
  return shard.token
end

-- Has the sweep visit field at the given time, which it returns as 13 digits.
local function schedule(field, deadline)
  local score = format('%013d', deadline)
  dues[field] = score
  if deadline < shard.due then
    shard.due, writes.due = deadline, score
  end
  return score
end

