-- What clients are told on their private channels, one message each per batch:
--
--   grant id token   your waiter holds the lock now
--   end id reason    your ticket is gone
--   check id         your lease's time has changed: ask for its new deadline
--   event field kind what id owner token permits remaining, and for an object mode argument
--   change field     the lock's status has changed; an object's argument may follow
--   gap field        your watch had lapsed
--   after shard previous stamp    heads a message for a watcher, so that a missing one shows

local mail = {} -- client -> lines

local function tell(client, line)
  local lines = mail[client]
  if lines then
    lines[#lines + 1] = line
  else
    mail[client] = {line}
  end
end

local function tell_watcher(client, line)
  tell(client, line)
  mail[client].watching = true
end

-- The stamp of the last message for a client's watchers. It is kept, and swept away, like a slot's result.
local function last_stamp(client)
  return string.match(call('HGET', STATE, '#S' .. client) or '0', '%d+')
end

local function stamp_mail(client)
  local line = 'after ' .. string.match(STATE, '{(%d+)}') .. ' ' .. last_stamp(client) .. ' ' .. shard.token .. '\n'
  call('HSET', STATE, '#S' .. client, format('%s %d', shard.token, now / 1000))
  return line
end

-- Tells a ticket's client, and those that have resumed its lease.
local function inform(ticket, line)
  local client, heirs = ticket.request.client, ticket.role == 'H' and ticket.request.link
  tell(client, line)
  if heirs then
    for heir in string.gmatch(heirs, '%w+') do
      if heir ~= client then
        tell(heir, line)
      end
    end
  end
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

-- Has the lock's watchers told that its status has changed.
local function touch(lock, ticket)
  if lock.W == 0 then
    return
  end
  local line = 'change ' .. lock.field .. ' ' .. (ticket and ticket.request.argument or '')
  if lock.touched ~= line then
    lock.touched = line
    for client in pairs(audience(lock)) do
      tell_watcher(client, line)
    end
  end
end

-- Reports what has happened to a lease, or without one, to the lock.
local function emit(lock, what, ticket)
  if lock.W == 0 and not shard.watched then
    return
  end
  touch(lock, ticket)
  ticket = ticket or {id = '', stamp = '0', request = {owner = '', permits = 0}}
  local line = format('event %s %s %s %s %s %s %d %d', lock.field, lock.kind, what,
    ticket.id, ticket.request.owner, ticket.stamp, ticket.request.permits, available(lock))
  if ticket.request.key then
    line = line .. ' ' .. ticket.request.mode .. ' ' .. ticket.request.argument
  end
  local own = audience(lock)
  for client in pairs(own) do
    tell_watcher(client, line)
  end
  for client in pairs(shard.watched and audience(open(EVERY_LOCK, shard.watched)) or own) do
    if not own[client] then
      tell_watcher(client, line)
    end
  end
end

