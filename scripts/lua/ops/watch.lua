-- watch: files a ticket whose client is sent the lock's events.
--
-- Number   1 if it replaces a watch that lapsed
-- Answer   queued left due

function ops.watch(lock, id, request, resumed)
  local known = find(lock, id)
  if known then
    return standing(lock, known)
  end
  local ticket = add(lock, WATCHER, id, request, now + request.place)
  lock.audience = nil
  if resumed == 1 then
    tell(request.client, 'gap ' .. lock.field)
  end
  if lock.field == EVERY_LOCK and lock[WATCHER] == 1 then
    shard.watched = true
    restart_census() -- to list the leases that were taken while nobody watched
  end
  return standing(lock, ticket)
end

