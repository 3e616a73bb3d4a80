-- What stands in the way of a request. X conflicts with all, E with all of other
-- owners, and S and O with neither of the two.

local function conflicts(request, mode, identity)
  if mode == X or request.mode == X then
    return true
  end
  return (mode == E or request.mode == E) and (identity ~= request.identity or identity == ZEROS)
end

local function holder_in_way(lock, request, paged, from)
  if lock.H == 0 then
    return nil
  end
  local at = #request.key + 1
  return walk(lock, 'A', request.key, function(position)
    local mode = sub(position, at, at)
    if conflicts(request, mode, sub(position, at + 1, at + WIDTH)) then
      return true
    end
    -- Pass the object's other S and O locks, or else this owner's others in this mode.
    return sub(position, 1, (mode >= S and request.mode >= S) and at - 1 or at + WIDTH) .. '~'
  end, paged, from)
end

-- Returns a judge for B or V that gives verdict the position of each waiter before the given order.
local function earlier(at, order, verdict)
  return function(position)
    if sub(position, at + 1, at + ORDER) <= order then
      return sub(position, 1, at) .. order .. '~'
    end
    return verdict(position, sub(position, at, at), sub(position, at + ORDER + 1, -37))
  end
end

local function holds_any(lock, identity)
  return identity ~= ZEROS and scan(lock, 'I', '1', identity, identity)[1]
end

-- Whether the request's owner holds something that the waiters in its way may be waiting for,
-- directly or behind one with a wildcard. To wait for them would be a deadlock, so a search
-- that runs out of budget says yes.
local function reenters(lock, request, order)
  local key, identity = request.key, request.identity
  local judge = earlier(#key + 1, order, function(position, _, theirs)
    local wanted = sub(position, 1, #key)
    return theirs ~= identity and (walk(lock, 'I' .. identity, wanted, accept, true) ~= nil or wanted .. '~') or nil
  end)
  return walk(lock, 'B', key, judge, true) ~= nil
    or walk(lock, 'V', sub(key, 1, 2) .. string.rep('0', #key - 2), judge, true) ~= nil
end

-- Within one object and mode it finds the nearest, so that a queue is a chain and each release looks at one waiter.
local function waiter_in_way(lock, request, order, from)
  return walk(lock, 'B', request.key, earlier(#request.key + 1, order, function(position, mode, identity)
    if mode >= S and request.mode >= S then
      return sub(position, 1, #request.key) .. '~'
    end
    return conflicts(request, mode, identity) or nil
  end), true, from)
end

-- Returns the position of an earlier waiter or a holder that is in the way, CLOSURE, or nil.
-- It may also return false and a cursor, which is a section and a position.
local function obstacle(lock, request, stamp, cursor)
  local paged = request.permits > 0
  local section, from = cursor and sub(cursor, 1, 1) or 'B', cursor and sub(cursor, 2)
  if section == 'B' and lock.Q > 0 then
    local order = order_of(request, stamp)
    local found, paused = waiter_in_way(lock, request, order, from)
    if paused then
      return false, 'B' .. paused
    elseif found and not (holds_any(lock, request.identity) and within(200, reenters, lock, request, order)) then
      return found
    end
  end
  local found, paused = holder_in_way(lock, request, paged, section == 'A' and from or nil)
  if paused then
    return false, 'A' .. paused
  end
  return found or (shard.closed and CLOSURE or nil)
end

-- The owner that a refusal names: a holder in the way if a short look finds one, or else that of the given ticket.
function objects.blocker(lock, request, id)
  local paged = request.permits > 0
  local position = (budget >= 1 or not paged) and within(10, holder_in_way, lock, request, paged)
  local ticket = position and ticket_at(lock, position) or find(lock, id or request.link)
  return ticket and ticket.request.owner or ''
end

