-- What clients are told on their private channels, one message each per batch:
--
--   grant id token   your waiter holds the lock now
--   end id reason    your ticket is gone
--   check id         your lease's time has changed: ask for its new deadline
--   event field kind what id owner token permits remaining, and for an object mode argument
--   change field     the lock's status has changed; an object's argument may follow
--   gap field        your watch had lapsed
--   after shard previous stamp    heads a message for a watcher, so that a missing one shows

local function tell(client, line)
  local lines = mail[client]
  if lines then
    lines[#lines + 1] = line
  else
    mail[client] = {line}
  end
end

-- Has the lock's watchers told that its status has changed.
local function touch(lock, ticket)
  if lock.W > 0 then
    parts.events.touch(lock, ticket)
  end
end

-- Reports what has happened to a lease, or without one, to the lock.
local function emit(lock, what, ticket)
  if lock.W > 0 or shard.watched then
    touch(lock, ticket)
    parts.events.emit(lock, what, ticket)
  end
end

