-- Ending tickets that their clients have not given up.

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

local function evict(lock, ticket, what)
  finish(lock, ticket, what)
  inform(ticket, 'end ' .. ticket.id .. ' ' .. what)
end

-- Evicts the tickets in part of a section. Returns false if some may be left.
local function evict_all(lock, what, section, from, to)
  local limit = math.floor(budget)
  local doomed = limit > 0 and tickets(lock, section, limit, from, to) or {}
  for _, ticket in ipairs(doomed) do
    if budget < 1 then -- telling watchers has used it up
      return false
    end
    evict(lock, ticket, what)
    budget = budget - 1
  end
  return #doomed < limit
end

-- Ends what has expired, been reset or been shrunk out. Returns false if some may be left.
local function clear_out(lock)
  if lock.sole and lock.sole.deadline <= now then
    evict(lock, lock.sole, 'expired')
  end
  return evict_all(lock, 'expired', 'D', '', format('%013d', now))
    and (not lock.resetting or evict_all(lock, 'reset', 'H'))
    and (lock.Q == 0 or evict_all(lock, 'oversized', 'P', format('%016d', capacity(lock) + 1)))
end

evictions.inform, evictions.evict, evictions.evict_all, evictions.clear_out = inform, evict, evict_all, clear_out
