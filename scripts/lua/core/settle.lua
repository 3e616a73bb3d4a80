-- Bringing a lock up to date: ending what has expired, serving the queue and
-- waking observers.
--
-- One call may spend only so many tickets on that. A lock that needs more stays overdue,
-- and no operation sees it until later calls have finished the work.

local function grant(lock, id, request, deadline)
  local ticket = add(lock, 'H', id, request, deadline)
  emit(lock, 'granted', ticket)
  return ticket
end

-- Ends a ticket in any role. For a holder, what happened is also the event.
local function finish(lock, ticket, what)
  remove(lock, ticket)
  if ticket.request.key then
    parts.objects.left(lock, ticket)
  elseif ticket.role == 'H' then
    lock.freed = true
  end
  if ticket.role == 'H' then
    emit(lock, what, ticket)
  elseif ticket.role == 'W' then
    lock.audience = nil
  else
    touch(lock, ticket)
  end
end

-- A grant keeps the deadline of its place, so dead waiters' times overlap.
local function admit(lock, waiter, request)
  remove(lock, waiter)
  tell(request.client, 'grant ' .. waiter.id .. ' ' .. grant(lock, waiter.id, request, waiter.deadline).stamp)
end

-- Grants from the head of the queue up to the first waiter that does not fit, and
-- wakes the observers. Returns false if some may be left.
local function serve(lock, overdue)
  if lock.kind == 'object' then
    return parts.objects.serve(lock, overdue)
  end
  while lock.Q > 0 and lock.used < capacity(lock) do
    if budget < 1 then
      return false
    end
    local head = tickets(lock, 'Q', '1')[1]
    if not fits(lock, head.request) then
      break
    end
    admit(lock, head, head.request)
    budget = budget - 1
  end
  return lock.O == 0 or not (lock.freed or has_room(lock)) or parts.evictions.evict_all(lock, 'woken', 'O')
end

-- Returns whether the lock is up to date.
local function settle(lock)
  local overdue = lock.due <= now
  if overdue and not parts.evictions.clear_out(lock) then
    lock.due = 0
    return false
  end
  lock.resetting = false
  if not serve(lock, overdue) then
    lock.due = 0
    return false
  end
  lock.freed = false
  if overdue then
    local member = scan(lock, 'D', '1')[1]
    lock.due = min(member and tonumber(sub(member, 18, 30)) or NEVER, lock.sole and lock.sole.deadline or NEVER)
  end
  lock.due = shard.closed and min(lock.due, shard.closed) or lock.due
  return true
end

-- The owner that a refusal names: the longest-standing holder.
local function blocker(lock)
  local holder = lock.sole or tickets(lock, 'H', '1')[1]
  return holder and holder.request.owner or ''
end

-- How a live ticket stands. A client that waits is told when the lock is next
-- due, since somebody must call at that time for a dead holder to be replaced.
-- A crowd is told no time so near that it would make over 5 calls a millisecond.
local function standing(lock, ticket)
  if ticket.role == 'H' then
    return format('held %s %d', ticket.stamp, ticket.deadline - now)
  end
  local due = math.max(lock.due - now, 5 + (lock.Q + lock.O) / 5)
  if ticket.role == 'W' then
    return format('watching %d %d %s', ticket.deadline - now, due, parts.events.last_stamp(ticket.request.client))
  end
  return format('queued %d %d %s', ticket.deadline - now, due,
    ticket.request.key and parts.objects.blocker(lock, ticket.request) or blocker(lock))
end

