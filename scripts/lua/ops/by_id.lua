-- Operations on a lease that any client may name.
--
-- Answer   gone | superseded | kind other | as below

-- release: ends the lease and tells its holder.
--
-- Answer   ok available
ops.release = on_lease(function(lock, ticket)
  parts.evictions.evict(lock, ticket, 'released')
  settle(lock)
  return format('ok %d', available(lock))
end)

local MAX_TTL = 365 * 24 * 3600 * 1000

-- extend: adds to the lease's time and tells its holder.
--
-- Number   the time to add
-- Answer   held token left | overlong left
ops.extend = on_lease(function(lock, ticket, extra)
  local deadline = ticket.deadline + extra
  if deadline - now > MAX_TTL then
    return format('overlong %d', deadline - now)
  end
  prolong(lock, ticket, deadline)
  touch(lock, ticket)
  parts.evictions.inform(ticket, 'check ' .. ticket.id)
  return standing(lock, ticket)
end)

