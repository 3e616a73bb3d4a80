-- watch: files a ticket whose client is sent the lock's events.
--
-- Number   1 if it replaces a watch that lapsed
-- Answer   watching left due stamp

function ops.watch(lock, id, request, resumed)
  local ticket = add(lock, 'W', id, request, now + request.place)
  lock.audience = nil
  if resumed == 1 then
    parts.events.tell(request.client, 'gap ' .. lock.field)
  end
  if lock.field == EVERY_LOCK and lock.W == 1 then
    shard.watched = true
    writes['#census'] = '0' -- start afresh, to list the leases that were taken while nobody watched
    schedule('#census', now)
  end
  return standing(lock, ticket)
end

