-- watch: files a ticket whose client is sent the lock's events.
--
-- Subject  request
-- Number   1 if it replaces a watch that lapsed
-- Answer   queued left due

function ops.watch(lock, subject, resumed)
  local request = decode_request(subject)
  local known = find(lock, request.id)
  if known then
    return standing(lock, known)
  end
  add(lock, request, WATCHER, now + request.place)
  lock.audience = nil
  if resumed == 1 then
    tell(request.client, 'gap ' .. lock.field)
  end
  return standing(lock, request)
end

