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

-- Whether the request's owner holds something that the waiters in its way may be
-- waiting for, directly or behind others. To wait for them would be a deadlock.
local function reenters(lock, request, order)
  local MOST_HELD = 64
  local held = request.identity == ZEROS and {} or scan(lock, 'I', MOST_HELD + 1, request.identity, request.identity)
  for _, member in ipairs(#held <= MOST_HELD and held or {}) do
    local key = sub(member, 18 + WIDTH, -37)
    local at = #key + 1
    if #key == #request.key and walk(lock, 'B', key, function(position)
      if mismatch(position, request.key) and not is_wild(sub(position, 1, #key)) then
        return sub(position, 1, #key) .. '~'
      elseif sub(position, at + 1, at + ORDER) <= order then
        return sub(position, 1, at) .. order .. '~'
      end
      return sub(position, at + ORDER + 1, -37) ~= request.identity or nil
    end) then
      return true
    end
  end
  return #held > MOST_HELD
end

-- Within one object and mode it finds the nearest, so that a queue is a chain and each release looks at one waiter.
local function waiter_in_way(lock, request, order, paged, from)
  local at = #request.key + 1
  return walk(lock, 'B', request.key, function(position)
    local mode = sub(position, at, at)
    if mode >= S and request.mode >= S then
      return sub(position, 1, at - 1) .. '~'
    elseif sub(position, at + 1, at + ORDER) <= order then
      return sub(position, 1, at) .. order .. '~'
    end
    return conflicts(request, mode, sub(position, at + ORDER + 1, -37)) or nil
  end, paged, from)
end

-- Returns the position of an earlier waiter or a holder that is in the way, or nil.
-- With a wildcard it may return false and a cursor, which is a section and a position.
local function obstacle(lock, request, stamp, cursor)
  local paged = request.permits > 0
  local section, from = cursor and sub(cursor, 1, 1) or 'B', cursor and sub(cursor, 2)
  if section == 'B' and lock.Q > 0 then
    local order = order_of(request, stamp)
    local found, paused = waiter_in_way(lock, request, order, paged, from)
    if paused then
      return false, 'B' .. paused
    elseif found and not reenters(lock, request, order) then
      return found
    end
  end
  local found, paused = holder_in_way(lock, request, paged, section == 'A' and from or nil)
  if paused then
    return false, 'A' .. paused
  end
  return found
end

-- The owner that a refusal names: a holder in the way if a short look finds one, or else that of the given ticket.
function objects.blocker(lock, request, id)
  local spare = budget
  budget = 10
  local position = holder_in_way(lock, request, request.permits > 0)
  budget = spare - (10 - budget)
  local ticket = position and ticket_at(lock, position) or find(lock, id or request.link)
  return ticket and ticket.request.owner or ''
end

