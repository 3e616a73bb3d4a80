-- What batch.lua asks of the engine.

-- Each verb is a function(lock, id, request, number) -> answer. The others are in ops/ and objects/ops.lua.
local verbs = {take = take, take_more = take, drop = drop}

local function attempt(field, record, verb, id, request, number)
  local renews = verb == 'hold' or verb == 'renew' or verb == 'rewatch'
  if told > 4096 and not renews then -- so that many watchers make batches shorter, not longer
    return 'again'
  end
  local lock = open(field, record)
  -- The chores of one object may take a while, and must not cost another its lease or its place.
  if lock.due <= now and not settle(lock) and not (lock.kind == 'object' and renews) then
    return 'again'
  end
  if lock.kind == 'object' and (verb == 'claim' or verb == 'drop') then
    local answer = parts.objects.shortcut(lock, verb, id, request, number)
    if answer then
      return answer
    end
  end
  local op = verbs[verb] or verb == 'claim' and parts.objects.claim or parts.ops[verb] or parts.objects[verb]
  return op(lock, id, request ~= '' and decode_request(request), number)
end

-- Runs one operation, which fails alone if it fails.
local function run(field, record, verb, id, request, number)
  local ok, result = pcall(attempt, field, record, verb, id, request, digits[number])
  if ok then
    return result
  end
  return 'failed ' .. string.gsub(type(result) == 'table' and result.err or result, '\n', ' ')
end

local function save_all()
  for _, lock in pairs(opened) do
    save(lock)
  end
  if changed > 0 then
    flush()
  end
  -- Every change moves the token, if only by one. So its loss shows, and a WAIT has a write to wait for.
  if shard.token == stored[2] then
    shard.token = token_after(shard.token, 0)
  end
end

-- Once STATE is written, tells the sweep and the clients.
local function announce()
  local put, delete = {}, {}
  for member, score in pairs(dues) do
    if score then
      put[#put + 1] = score
      put[#put + 1] = member
    else
      delete[#delete + 1] = member
    end
  end
  if #delete > 0 then
    call('ZREM', DUE, unpack(delete))
  end
  -- In parts, since miniredis gives the census the whole hash at once.
  for from = 1, #put, 2000 do
    call('ZADD', DUE, unpack(put, from, min(from + 1999, #put)))
  end
  -- A failure here must not fail the batch. Renewals tell clients what they missed.
  for client, lines in pairs(mail) do
    if lines.watching then
      table.insert(lines, 1, parts.events.stamp(client))
    end
    redis.pcall('PUBLISH', STATE .. ':' .. client, table.concat(lines, '\n'))
  end
end

return {opened = opened, parts = parts, run = run, save = save_all, announce = announce}
