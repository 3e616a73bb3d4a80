-- Claims and drops where nobody waits, observes, watches or holds a wildcard. There, a key
-- with no holder is free, and a release leaves nothing to do. So these go straight to the
-- ticket and its members. Each returns nil, having changed nothing, if its case is not that simple.

-- A claim that is sent again finds its own member.
local function claim_free(lock, id, field, text, ttl)
  local number, key, mode, identity = lock.number, read_claim(text, find_text(text, '#', 1, true))
  local from = '[' .. number .. 'A' .. key
  if stirred[key] or find_text(key, ZEROS, 3, true) or call('ZLEXCOUNT', INDEX, from, from .. '~') > 0 then
    return nil
  end
  local deadline, token = now + ttl, next_token()
  writes[field] = ticket_record('H', deadline, token, text, id)
  index(true, number .. 'D' .. digits[deadline] .. id, holder_members(number, id, key, mode, identity))
  lock.H, lock.due = lock.H + 1, min(lock.due, deadline)
  return format('held %s %d', token, ttl)
end

local function drop_unshared(lock, id, field)
  local number, record = lock.number, read(field)
  if not record or sub(record, -39, -37) ~= ' - ' then -- another client has resumed it
    return nil
  end
  local key, mode, identity = read_claim(record, find_text(record, '#', 1, true))
  writes[field] = false
  index(false, number .. 'D' .. sub(record, 3, 15) .. id, holder_members(number, id, key, mode, identity))
  lock.H = lock.H - 1
  return 'ok'
end

function objects.shortcut(lock, verb, id, text, ttl)
  if lock.number and lock.Q + lock.O + lock.W + lock.used == 0 and not (shard.watched or shard.closed) then
    return (verb == 'claim' and claim_free or drop_unshared)(lock, id, '#T' .. lock.number .. id, text, ttl)
  end
end

