-- Finding a lock's tickets.

local function find(lock, id)
  if lock.sole or not lock.number then
    return lock.sole and lock.sole.id == id and lock.sole
  end
  local field = ticket_field(lock, id)
  local record = writes[field]
  if record == nil then
    record = call('HGET', STATE, field)
  end
  return record and decode_ticket(record)
end

-- The bounds of a section's members whose rank starts with from, to, or anything between.
local function bounds(lock, section, from, to)
  local prefix = '[' .. lock.number .. section
  return prefix .. (from or ''), prefix .. (to or '') .. '~'
end

local function scan(lock, section, limit, from, to)
  local low, high = bounds(lock, section, from, to)
  return call('ZRANGEBYLEX', INDEX, low, high, 'LIMIT', '0', digits(limit))
end

local function scan_tickets(lock, section, limit, from, to)
  local tickets = scan(lock, section, limit, from, to)
  for i, member in ipairs(tickets) do
    tickets[i] = assert(find(lock, sub(member, -36)), 'a ticket is missing')
  end
  return tickets
end

-- The first tickets in a role: holders by token, waiters in grant order.
local function first(lock, role, limit)
  if lock[role] == 0 then
    return {}
  end
  return lock.sole and {lock.sole} or scan_tickets(lock, role, limit)
end

local function expired(lock, limit)
  if lock.sole or not lock.number then
    return {lock.sole and lock.sole.deadline <= now and lock.sole or nil}
  end
  return scan_tickets(lock, BY_DEADLINE, limit, '', format('%013d', now))
end

local function earliest_deadline(lock)
  if lock.sole or not lock.number then
    return lock.sole and lock.sole.deadline or NEVER
  end
  local member = scan(lock, BY_DEADLINE, 1)[1]
  return member and tonumber(sub(member, 18, 30)) or NEVER
end

