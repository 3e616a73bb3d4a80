-- Bringing a lock up to date: ending what has expired, serving the queue and
-- waking observers.
--
-- One call may touch only so many tickets. A lock that needs more stays overdue,
-- and no operation sees it until later calls have finished the work.

local BATCH_BUDGET = 384
local budget = BATCH_BUDGET

local function grant(lock, id, request, deadline)
  local ticket = add(lock, HOLDER, id, request, deadline)
  emit(lock, 'granted', ticket)
  return ticket
end

-- Ends a ticket in any role. For a holder, what happened is also the event.
local function finish(lock, ticket, what)
  remove(lock, ticket)
  if ticket.role == HOLDER then
    lock.freed = true
    emit(lock, what, ticket)
  elseif ticket.role == WATCHER then
    lock.audience = nil
  end
end

-- Ends a ticket that its client has not given up.
local function evict(lock, ticket, what)
  finish(lock, ticket, what)
  tell(ticket.request.client, 'end ' .. ticket.id .. ' ' .. what)
end

-- Evicts the tickets that list(lock, limit) yields. Returns false if some may be left.
local function evict_all(lock, list, what)
  while budget >= 1 do
    local limit = math.floor(budget)
    local tickets = list(lock, limit)
    for _, ticket in ipairs(tickets) do
      evict(lock, ticket, what)
    end
    budget = budget - #tickets
    if #tickets < limit then
      return true
    end
  end
  return false
end

local function in_role(role)
  return function(lock, limit)
    return first(lock, role, limit)
  end
end

local function oversized(lock, limit)
  return scan_tickets(lock, WAITER_BY_PERMITS, limit, format('%016d', capacity(lock) + 1))
end

local function clear_out(lock)
  return evict_all(lock, expired, 'expired')
    and (not lock.resetting or evict_all(lock, in_role(HOLDER), 'reset'))
    and (lock[WAITER] == 0 or evict_all(lock, oversized, 'oversized'))
end

-- Grants from the head of the queue, and stops at the first waiter that does not
-- fit. A grant keeps the deadline of its place, so dead waiters' times overlap.
local function serve(lock)
  while lock[WAITER] > 0 and available(lock) > 0 do
    if budget < 1 then
      return false
    end
    local head = first(lock, WAITER, 1)[1]
    if not fits(lock, head.request) then
      break
    end
    remove(lock, head)
    local token = grant(lock, head.id, head.request, head.deadline).stamp
    tell(head.request.client, 'grant ' .. head.id .. ' ' .. token)
    budget = budget - 1
  end
  return true
end

local function wake_observers(lock)
  return lock[OBSERVER] == 0 or not (lock.freed or has_room(lock)) or evict_all(lock, in_role(OBSERVER), 'woken')
end

-- Returns whether the lock is up to date.
local function settle(lock)
  local overdue = lock.due <= now
  if overdue and not clear_out(lock) then
    lock.due = 0
    return false
  end
  lock.resetting = false
  if not (serve(lock) and wake_observers(lock)) then
    lock.due = 0
    return false
  end
  lock.freed = false
  if overdue then
    lock.due = earliest_deadline(lock)
  end
  return true
end

-- The owner that a refusal names: the longest-standing holder.
local function blocker(lock)
  local holder = first(lock, HOLDER, 1)[1]
  return holder and holder.request.owner or ''
end

-- How a live ticket stands. A client that waits is told when the lock is next
-- due, since somebody must call at that time for a dead holder to be replaced.
local function standing(lock, ticket)
  local left = ticket.deadline - now
  if ticket.role == HOLDER then
    return 'held ' .. ticket.stamp .. ' ' .. digits(left)
  end
  return format('queued %d %d ', left, lock.due - now) .. (ticket.role == WATCHER and '' or blocker(lock))
end

