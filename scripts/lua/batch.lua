-- Runs a batch of operations on one shard, at most once.
--
-- KEYS    state (hash), due (sorted set), index (sorted set)
-- ARGV    terms, not_after, sequence, ids, slot,
--         for each operation, whose ticket has 36 bytes of ids, its lock's field, or # for the one before,
--         then verb, number, request and length for each run of like operations,
--         and the last token that the client has seen
-- Result  a line "sequence seconds token", with news after a review (review/charter.lua),
--         then a line for each operation, which is empty if it repeats the one
--         before. The sequence is "late" if the batch did not run, and has a ! in
--         front if the shard has overdue work left.
--
-- Times are milliseconds on the server's clock, but for not_after and seconds.
-- The client escapes names and owners, so every record, answer and notice is a
-- line of plain words.

local ARGV, STATE, call, sub = ARGV, KEYS[1], redis.call, string.sub
local sequence, ids, slot = ARGV[3], ARGV[4], ARGV[5]
local count = #ids / 36

local time = call('TIME')
local seconds = time[1] + 0
local micros = seconds * 1000000 + time[2]
local now = (micros - micros % 1000) / 1000

-- The shard's record and the slot's, followed by that of each operation's lock.
local stored = call('HMGET', STATE, '#terms', '#token', '#due', '', unpack(ARGV, 5, 5 + count))
local shard = {
  token = stored[2] or '0',
  due = (stored[3] or 0) + 0, -- when the sweep next has work
  watched = stored[4], -- the record of the nameless lock, whose watchers hear of all others
  closed = false, -- or until when nothing is granted
  begun = false, -- whether the engine has begun to write
}

-- A slot keeps its last result, which starts with the sequence, 12 digits wide.
-- The slot # keeps nothing.
local last = stored[5]
local seen = last and last >= sequence
if (seen and sub(last, 1, 12) ~= sequence) or seconds > ARGV[2] + 0 then
  return 'late ' .. time[1]
end

local writes = {} -- field -> its new value, or false to delete it
local news, engine, answers, refusal, taken = '', nil, nil, nil, false

if shard.due <= now or count == 0 or stored[1] ~= ARGV[1] or shard.token < ARGV[#ARGV] then
  engine = load_engine(shard, stored, writes, now, micros)
  news, refusal = engine.parts.review.run(ARGV[1], ARGV[#ARGV])
  if refusal then
    return redis.error_reply(refusal)
  elseif shard.due <= now then
    engine.parts.sweep.run()
  end
end

if seen and stored[5] then
  answers = string.match(last, '\n(.*)')
else
  -- An operation's field and record are at the same place, i, in ARGV and in stored.
  local lines, last_op, id_end, previous, field, first = {''}, 5, 0, nil, nil, nil
  local unusual = shard.watched or shard.closed
  for run = 6 + count, #ARGV - 1, 4 do
    local verb, number, request = ARGV[run], ARGV[run + 1], ARGV[run + 2]
    local takes, drops = verb == 'take', verb == 'drop'
    local ticket, held -- shared by the run's simple grants, whose names all differ
    local first_op = last_op + 1
    last_op = last_op + ARGV[run + 3]
    for i = first_op, last_op do
      local named = ARGV[i]
      if named ~= '#' then
        field, first = named, i
      end
      id_end = id_end + 36
      local id, answer, record = sub(ids, id_end - 35, id_end), 'ok', writes[field]
      if record == nil then
        record = stored[first]
      end

      -- Taking a lock that has no record, and dropping the ticket that is its
      -- record, need no engine unless somebody is watching. See core/record.lua.
      local simple = not (unusual or engine and engine.opened[field])
      if simple and takes and not record then
        if not ticket then
          shard.token, taken = token_after(shard.token, micros), true
          ticket = string.format('H %013d %s %s ', now + number, shard.token, request)
          held = 'held ' .. shard.token .. ' ' .. number
        end
        writes[field], answer = ticket .. id, held
      elseif simple and drops and record and sub(record, -36) == id then
        writes[field] = false
      elseif verb ~= 'skip' then
        engine = engine or load_engine(shard, stored, writes, now, micros)
        answer = engine.run(field, record, verb, id, request, number)
        unusual = shard.watched or shard.closed
      end
      lines[i - 5], previous = answer == previous and '' or answer, answer
    end
  end
  answers = count == 1 and previous or table.concat(lines, '\n')
end
if engine then
  engine.save()
end

local result = sequence .. ' ' .. time[1] .. ' ' .. shard.token .. news .. '\n' .. answers
-- The budgets in core/settle.lua and sweep.lua keep these lists within what unpack can take.
local put, p, delete, d = {'', '', '', '', '', ''}, 0, {'#'}, 0 -- with room for a lone operation
if slot ~= '#' then
  put[1], put[2], p = slot, result, 2
end
if shard.token ~= stored[2] then
  put[p + 1], put[p + 2], p = '#token', shard.token, p + 2
end
for field, value in pairs(writes) do
  if value then
    put[p + 1], put[p + 2], p = field, value, p + 2
  else
    delete[d + 1], d = field, d + 1
  end
end
-- A server that is out of memory lets a script finish once it has deleted
-- something, or tried to. Only a batch of nothing but new locks is refused there.
if d > 0 or not (taken or shard.begun) then
  call('HDEL', STATE, unpack(delete, 1, d > 0 and d or 1))
end
if p > 0 then
  call('HSET', STATE, unpack(put, 1, p))
end

if engine then
  engine.announce()
end
return shard.due <= now and '!' .. result or result
