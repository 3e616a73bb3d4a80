-- The notices for watchers.

function events.tell(client, line)
  tell(client, line)
  mail[client].watching = true
  told, budget = told + 1, budget - 1 / 16
end

-- The stamp of the last message for a client's watchers. It is kept, and swept away, like a slot's result.
function events.last_stamp(client)
  return match(call('HGET', STATE, '#S' .. client) or '0', '%d+')
end

function events.stamp(client)
  local line = 'after ' .. match(STATE, '{(%d+)}') .. ' ' .. events.last_stamp(client) .. ' ' .. shard.token
  call('HSET', STATE, '#S' .. client, format('%s %d', shard.token, now / 1000))
  return line
end

-- The set of clients that watch a lock.
local function audience(lock)
  if not lock.audience then
    lock.audience = {}
    for _, member in ipairs(lock.W > 0 and scan(lock, 'W', lock.W) or {}) do
      lock.audience[sub(member, 18, -37)] = true
    end
  end
  return lock.audience
end

function events.touch(lock, ticket)
  local line = 'change ' .. lock.field .. ' ' .. (ticket and ticket.request.key and parts.objects.labels(ticket.request) or '')
  if lock.touched ~= line then
    lock.touched = line
    for client in pairs(audience(lock)) do
      events.tell(client, line)
    end
  end
end

function events.emit(lock, what, ticket)
  ticket = ticket or {id = '', stamp = '0', request = {owner = '', permits = 0}}
  local line = format('event %s %s %s %s %s %s %d %d', lock.field, lock.kind, what,
    ticket.id, ticket.request.owner, ticket.stamp, ticket.request.permits, available(lock))
  if ticket.request.key then
    line = line .. ' ' .. ticket.request.mode .. ' ' .. parts.objects.labels(ticket.request)
  end
  local own = audience(lock)
  for client in pairs(own) do
    events.tell(client, line)
  end
  for client in pairs(shard.watched and audience(open(EVERY_LOCK, shard.watched)) or own) do
    if not own[client] then
      events.tell(client, line)
    end
  end
end

