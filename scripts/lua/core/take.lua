-- take: asks for the lock, and joins its queue if the request has a place.
--
-- take_more is the same, for more permits than the handle's size. Only an override
-- can admit that, so it must not take the shortcut in batch.lua.
--
-- Number   the lease's TTL
-- Answer   held token left | queued left due owner | busy owner | closed
--          | oversized size | kind other | size other

local function take(lock, id, request, ttl)
  local refusal = adopt(lock, request, true)
  if refusal then
    return refusal
  end
  -- A jump of the clock can make a slot forget a batch whose lease is still there.
  local known = lock.H > 0 and (not lock.sole or lock.sole.id == id) and find(lock, id)
  if known then
    return standing(lock, known)
  elseif request.permits > capacity(lock) then
    return format('oversized %d', capacity(lock))
  end
  lock.size = request.size -- what applies once an override is cleared

  -- Priorities are encoded so that the higher one sorts first.
  if fits(lock, request) and (lock.Q == 0 or request.priority < tickets(lock, 'Q', '1')[1].request.priority) then
    return standing(lock, grant(lock, id, request, now + ttl))
  elseif request.place > 0 then
    touch(lock)
    return standing(lock, add(lock, 'Q', id, request, now + request.place))
  end
  return shard.closed and 'closed' or 'busy ' .. blocker(lock)
end

