-- What clients are told on their private channels, one message each per batch:
--
--   grant id token   your waiter holds the lock now
--   end id reason    your ticket is gone
--   check id         your lease was extended: ask for its new deadline
--   event field kind what id owner token permits remaining
--   change field     the lock's status has changed
--   gap field        your watch had lapsed

local mail = {} -- client -> lines

local function tell(client, line)
  local lines = mail[client]
  if lines then
    lines[#lines + 1] = line
  else
    mail[client] = {line}
  end
end

-- The set of clients that watch a lock.
local function audience(lock)
  if not lock.audience then
    lock.audience = {}
    for _, member in ipairs(lock[WATCHER] > 0 and scan(lock, WATCHER, lock[WATCHER]) or {}) do
      lock.audience[sub(member, 18, -37)] = true
    end
  end
  return lock.audience
end

local NOBODY = {id = '', stamp = '0', request = {owner = '', permits = 0}}

local function emit(lock, what, ticket)
  if lock[WATCHER] == 0 and not shard.watched then
    return
  end
  local line = table.concat({'event', lock.field, lock.kind, what,
    ticket.id, ticket.request.owner, ticket.stamp, digits(ticket.request.permits), digits(available(lock))}, ' ')
  local own = audience(lock)
  for client in pairs(own) do
    tell(client, line)
  end
  for client in pairs(shard.watched and audience(open(EVERY_LOCK, shard.watched)) or own) do
    if not own[client] then
      tell(client, line)
    end
  end
end

-- The changes are stored by now, so a failure here must not fail the batch.
-- Clients learn what they missed from their next renewal.
local function publish()
  for field, lock in pairs(opened) do
    if lock.changed and lock[WATCHER] > 0 then
      for client in pairs(audience(lock)) do
        tell(client, 'change ' .. field)
      end
    end
  end
  for client, lines in pairs(mail) do
    redis.pcall('PUBLISH', STATE .. ':' .. client, table.concat(lines, '\n'))
  end
end

