-- drop: gives up the caller's own ticket, whatever its role.
--
-- Answer   ok | gone

function ops.drop(lock, id)
  local ticket = find(lock, id)
  if not ticket then
    return 'gone'
  end
  finish(lock, ticket, 'released')
  settle(lock)
  return 'ok'
end

