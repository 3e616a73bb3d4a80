-- renew: keeps a ticket alive and tells how it stands. It never makes one.
--
-- Number   the least time that it shall have left; 0 only asks
-- Answer   held token left | queued left due owner | watching left due stamp | gone | superseded

local function renew(lock, ticket, ttl)
  prolong(lock, ticket, now + ttl)
  return standing(lock, ticket)
end

function ops.renew(lock, id, _, ttl)
  local ticket = find(lock, id)
  if not ticket or ticket.deadline <= now then
    return 'gone'
  end
  local answer = renew(lock, ticket, ttl)
  if ticket.role == 'Q' and ticket.request.key then
    parts.objects.renewed(lock, ticket)
  end
  return answer
end

-- rewatch: the same for a watcher, whose client does not wait for replicas.
ops.rewatch = ops.renew

-- hold: the same, from a client that was told of the ticket's grant. A server
-- that has lost the grant may still have the ticket in its queue.
function ops.hold(lock, id, _, ttl)
  local ticket = find(lock, id)
  return ticket and ticket.role == 'H' and ticket.deadline > now and renew(lock, ticket, ttl) or absence(id, lock.kind)
end

