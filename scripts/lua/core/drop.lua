-- drop: gives up the caller's own ticket, whatever its role.
--
-- Number   1 if the client waits for replicas
-- Answer   ok | gone

local function drop(lock, id)
  local ticket = find(lock, id)
  if not ticket then
    return 'gone'
  end
  local resumed = ticket.role == 'H' and (ticket.request.link or '-') ~= '-'
  local stop = resumed and parts.evictions.evict or finish -- another client may have the lease too
  stop(lock, ticket, 'released')
  settle(lock)
  return 'ok'
end

