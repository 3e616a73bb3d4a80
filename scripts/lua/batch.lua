-- Runs the batch at most once, stores its changes and answers it.

if stored[1] and stored[1] ~= ARGV[1] then
  return redis.error_reply(
    'ERR ' .. STATE .. ' has format version/shard count ' .. stored[1] .. ', but this client uses ' .. ARGV[1])
end

-- A slot remembers its last batch for as long as a copy of it may arrive.
local not_after, sequence, slot = ARGV[2], ARGV[3], ARGV[4]
local last_sequence, last_answer = '0', nil
if stored[5] then
  last_sequence, last_answer = string.match(stored[5], '^(%d+) %d+ (.*)')
end
if now > tonumber(not_after) or (slot ~= '' and tonumber(sequence) < tonumber(last_sequence)) then
  return {now, 0}
end

if not stored[1] then
  -- An entry this long moves each key to the encoding that finds entries
  -- without a scan. It also keeps all three keys in existence.
  local anchor = string.rep('~', 80)
  call('ZADD', INDEX, 0, anchor)
  schedule(anchor, NEVER)
  writes[anchor], writes.format = '', ARGV[1]
end

local engine
local answer = last_answer
if slot == '' or sequence ~= last_sequence then
  if shard.due <= now then
    engine = load_engine()
    engine.sweep()
  end

  -- While nothing is overdue and nobody watches the whole shard, taking a lock
  -- that has no record and dropping its sole ticket need no engine.
  local quiet = shard.due > now and not shard.watchers
  local token, ttl, deadline, head, held -- shared by such grants, as their names differ

  local answers = {}
  for i = 1, count do
    local at = 2 + count + 3 * i
    local field, verb, subject, number = ARGV[4 + i], ARGV[at], ARGV[at + 1], ARGV[at + 2]
    local record = writes[field]
    if record == nil then
      record = stored[5 + i]
    end
    local simple = quiet and not opened[field]

    if simple and verb == 'take' and not record then
      if number ~= ttl then
        token, ttl = token or next_token(), number
        deadline = schedule(field, now + tonumber(ttl))
        head, held = 'H ' .. deadline .. ' ' .. token .. ' ', 'held ' .. token .. ' ' .. ttl
      end
      writes[field], dues[field], answers[i] = head .. subject, deadline, held
    elseif simple and verb == 'drop' and record and string.sub(record, 34, 69) == subject then
      writes[field], dues[field], answers[i] = false, false, 'ok'
    elseif verb == 'skip' then
      answers[i] = 'ok'
    else
      engine = engine or load_engine()
      answers[i] = engine.run(field, record, verb, subject, tonumber(number))
    end
  end
  answer = table.concat(answers, '\n')
end

if slot ~= '' then
  writes[slot] = sequence .. ' ' .. not_after .. ' ' .. answer
  if not stored[5] then
    schedule(slot, tonumber(not_after))
  end
end
if engine then
  engine.save()
end

-- Deletions go first: a server that is out of memory lets a script finish once
-- it has written, so locks can still be released there.
local function flush(key, changes, delete, put, value_first)
  local deleted, added, d, a = {}, {}, 0, 0
  for name, value in pairs(changes) do
    if not value then
      d = d + 1
      deleted[d] = name
    elseif value_first then
      added[a + 1], added[a + 2], a = value, name, a + 2
    else
      added[a + 1], added[a + 2], a = name, value, a + 2
    end
  end
  if d > 0 then
    call(delete, key, unpack(deleted))
  end
  if a > 0 then
    call(put, key, unpack(added))
  end
end
flush(STATE, writes, 'HDEL', 'HSET', false)
flush(DUE, dues, 'ZREM', 'ZADD', true)

if engine then
  engine.publish()
end
return {now, shard.due <= now and 1 or 0, answer}
