-- renew: keeps a ticket alive and tells how it stands. It never makes one.
--
-- Number   the least time that it shall have left; 0 only asks
-- Answer   held token left | queued left due owner | gone

function ops.renew(lock, id, _, ttl)
  local ticket = find(lock, id)
  if not ticket then
    return 'gone'
  end
  prolong(lock, ticket, now + ttl)
  return standing(lock, ticket)
end

