-- How locks and their tickets are stored.
--
-- A ticket is a client's stake in a lock, in one of four roles, until a deadline:
--
--   request  id client kind size permits priority place owner
--   ticket   role deadline stamp request
--
-- The stamp is a holder's token, or else the order of arrival. A lock whose sole
-- ticket is a holder's has that ticket for its record. Any other has a summary,
--
--   * number kind size override used holders waiters observers watchers due resetting freed
--
-- and files each ticket under the field T<number><id>, with members of INDEX that
-- run <number><section><rank><id>. All scores there are 0, so members sort as text.

local HOLDER, WAITER, OBSERVER, WATCHER = 'H', 'Q', 'O', 'W' -- each role is a section too
local BY_DEADLINE, WAITER_BY_CLIENT, WAITER_BY_PERMITS = 'D', 'C', 'P'

local function digits(n)
  return format('%d', n)
end

local function decode_request(request)
  local id, client, kind, size, permits, priority, place, owner =
    string.match(request, '^(%S+) (%S+) (%S+) (%d+) (%d+) (%x+) (%d+) (.*)')
  return {
    request = request, id = assert(id, 'unreadable request'), client = client, kind = kind,
    size = tonumber(size), permits = tonumber(permits), priority = priority, place = tonumber(place), owner = owner,
    role = false, deadline = 0, stamp = false,
  }
end

local function decode_ticket(record)
  local ticket = decode_request(string.sub(record, 34))
  ticket.role, ticket.stamp = string.sub(record, 1, 1), string.sub(record, 17, 32)
  ticket.deadline = tonumber(string.sub(record, 3, 15))
  return ticket
end

local function encode_ticket(ticket)
  return format('%s %013d %s ', ticket.role, ticket.deadline, ticket.stamp) .. ticket.request
end

-- lock[role] counts the tickets in that role, and none ends before lock.due.
local function decode_lock(field, record)
  if record and string.sub(record, 1, 1) == '*' then
    local number, kind, size, override, used, holders, waiters, observers, watchers, due, resetting, freed =
      string.match(record, '^%* (%d+) (%S+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d) (%d)$')
    return {
      field = field, number = assert(number, 'unreadable lock'), kind = kind,
      size = tonumber(size), override = tonumber(override), used = tonumber(used),
      H = tonumber(holders), Q = tonumber(waiters), O = tonumber(observers), W = tonumber(watchers),
      due = tonumber(due), resetting = resetting == '1', freed = freed == '1',
    }
  end
  local lock = {field = field, kind = '-', size = 0, override = 0, used = 0, H = 0, Q = 0, O = 0, W = 0, due = NEVER}
  if record then
    local sole = decode_ticket(record)
    lock.sole, lock.kind, lock.size, lock.used, lock.due, lock.H = sole, sole.kind, sole.size, sole.permits, sole.deadline, 1
  end
  return lock
end

local function open(field, record)
  local lock = opened[field]
  if not lock then
    lock = decode_lock(field, record)
    lock.record, lock.scheduled = record, lock.due
    opened[field] = lock
  end
  return lock
end

local function is_empty(lock)
  return lock[HOLDER] + lock[WAITER] + lock[OBSERVER] + lock[WATCHER] + lock.override == 0
end

local function ticket_field(lock, id)
  return 'T' .. lock.number .. id
end

local function deadline_member(lock, ticket)
  return format('%s%s%013d%s', lock.number, BY_DEADLINE, ticket.deadline, ticket.id)
end

local function members(lock, ticket)
  local number, role, id = lock.number, ticket.role, ticket.id
  local by_deadline = deadline_member(lock, ticket)
  if role == HOLDER then
    return {by_deadline, number .. role .. ticket.stamp .. id}
  elseif role ~= WAITER then
    return {by_deadline, number .. role .. ticket.client .. id}
  end
  return {
    by_deadline,
    number .. role .. ticket.priority .. ticket.stamp .. id,
    number .. WAITER_BY_CLIENT .. ticket.client .. id,
    ticket.permits > 1 and format('%s%s%016d%s', number, WAITER_BY_PERMITS, ticket.permits, id) or nil,
  }
end

local function file(lock, ticket)
  lock.number = lock.number or next_token()
  local scored = {}
  for i, member in ipairs(members(lock, ticket)) do
    scored[2 * i - 1], scored[2 * i] = '0', member
  end
  call('ZADD', INDEX, unpack(scored))
  writes[ticket_field(lock, ticket.id)] = encode_ticket(ticket)
end

local function file_sole(lock)
  if lock.sole then
    file(lock, lock.sole)
    lock.sole = nil
  end
end

local function tally(lock, ticket, sign)
  lock[ticket.role] = lock[ticket.role] + sign
  if ticket.role == HOLDER then
    lock.used = lock.used + sign * ticket.permits
  end
  lock.changed = lock.changed or ticket.role ~= WATCHER
end

local function add(lock, ticket, role, deadline)
  ticket.role, ticket.deadline, ticket.stamp = role, deadline, next_token()
  if role == HOLDER and is_empty(lock) then
    lock.sole = ticket
  else
    file_sole(lock)
    file(lock, ticket)
  end
  tally(lock, ticket, 1)
  lock.due = math.min(lock.due, deadline)
end

local function remove(lock, ticket)
  if lock.sole then
    lock.sole = nil
  else
    call('ZREM', INDEX, unpack(members(lock, ticket)))
    writes[ticket_field(lock, ticket.id)] = false
  end
  tally(lock, ticket, -1)
end

-- Moves a ticket's deadline, but never to an earlier time.
local function prolong(lock, ticket, deadline)
  if deadline <= ticket.deadline then
    return
  elseif lock.sole then
    ticket.deadline = deadline
  else
    call('ZREM', INDEX, deadline_member(lock, ticket))
    ticket.deadline = deadline
    call('ZADD', INDEX, '0', deadline_member(lock, ticket))
    writes[ticket_field(lock, ticket.id)] = encode_ticket(ticket)
  end
end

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
  local prefix = lock.number .. section
  return '[' .. prefix .. (from or ''), '[' .. prefix .. (to or '') .. '~'
end

local function scan(lock, section, limit, from, to)
  local low, high = bounds(lock, section, from, to)
  return call('ZRANGEBYLEX', INDEX, low, high, 'LIMIT', '0', digits(limit))
end

local function scan_tickets(lock, section, limit, from, to)
  local tickets = scan(lock, section, limit, from, to)
  for i, member in ipairs(tickets) do
    tickets[i] = assert(find(lock, string.sub(member, -36)), 'a ticket is missing')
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
  return member and tonumber(string.sub(member, 18, 30)) or NEVER
end

local function save(lock)
  if lock.sole and (lock.override > 0 or lock.size ~= lock.sole.size or lock.resetting) then
    file_sole(lock) -- there is more to remember than the ticket says
  end
  local record, due = false, NEVER
  if lock.sole then
    record, due = encode_ticket(lock.sole), lock.sole.deadline
  elseif not is_empty(lock) then
    lock.number, due = lock.number or next_token(), lock.due
    record = format('* %s %s %d %d %d %d %d %d %d %d %d %d', lock.number, lock.kind, lock.size, lock.override, lock.used,
      lock[HOLDER], lock[WAITER], lock[OBSERVER], lock[WATCHER], due, lock.resetting and 1 or 0, lock.freed and 1 or 0)
  end
  if record ~= lock.record then
    writes[lock.field] = record
  end
  if due ~= lock.scheduled and due == NEVER then
    dues[lock.field] = false
  elseif due ~= lock.scheduled then
    schedule(lock.field, due)
  end
end

