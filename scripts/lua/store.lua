-- How locks and their tickets are stored. A lock's field in STATE is its escaped
-- name, and every other field starts with #.
--
-- A ticket is a client's stake in a lock, in one of four roles, until a deadline:
--
--   request  client kind size permits priority place owner
--   ticket   role deadline stamp request id
--
-- The stamp is a holder's token, or else the order of arrival. A lock whose sole
-- ticket is a holder's has that ticket for its record. Any other has a summary,
--
--   * number kind size override used holders waiters observers watchers due resetting freed
--
-- and files each ticket under the field #T<number><id>, with members of INDEX that
-- run <number><section><rank><id>. All scores there are 0, so members sort as text.

local STATE, DUE, INDEX = KEYS[1], KEYS[2], KEYS[3]
local EVERY_LOCK, NEVER = '', 9999999999999
local HOLDER, WAITER, OBSERVER, WATCHER = 'H', 'Q', 'O', 'W' -- each role is a section too
local BY_DEADLINE, WAITER_BY_CLIENT, WAITER_BY_PERMITS = 'D', 'C', 'P'

local call, format, sub = redis.call, string.format, string.sub
local now, writes = shard.now, shard.writes

local opened = {} -- field -> lock
local requests = {} -- text -> request
local dues = {} -- member of DUE -> its new score, or false to delete it

local function digits(n)
  return format('%d', n)
end

-- Has the sweep visit a member at the given time.
local function schedule(member, due)
  dues[member] = due < NEVER and digits(due)
  if due < shard.due then
    shard.due, writes['#due'] = due, dues[member]
  end
end

local function decode_request(text)
  if not requests[text] then
    local client, kind, size, permits, priority, place, owner =
      string.match(text, '^(%S+) (%S+) (%d+) (%d+) (%x+) (%d+) (.*)')
    requests[text] = {
      text = text, client = assert(client, 'unreadable record'), kind = kind, size = tonumber(size),
      permits = tonumber(permits), priority = priority, place = tonumber(place), owner = owner,
    }
  end
  return requests[text]
end

local function decode_ticket(record)
  return {
    role = sub(record, 1, 1), deadline = tonumber(sub(record, 3, 15)), stamp = sub(record, 17, 32),
    request = decode_request(sub(record, 34, -38)), id = sub(record, -36),
  }
end

local function encode_ticket(ticket)
  return format('%s %013d %s %s %s', ticket.role, ticket.deadline, ticket.stamp, ticket.request.text, ticket.id)
end

-- lock[role] counts the tickets in that role, and none ends before lock.due.
local function decode_lock(field, record)
  if record and sub(record, 1, 1) == '*' then
    local number, kind, size, override, used, holders, waiters, observers, watchers, due, resetting, freed =
      string.match(record, '^%* (%d+) (%S+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d) (%d)$')
    return {
      field = field, record = record, number = assert(number, 'unreadable record'), kind = kind,
      size = tonumber(size), override = tonumber(override), used = tonumber(used),
      H = tonumber(holders), Q = tonumber(waiters), O = tonumber(observers), W = tonumber(watchers),
      due = tonumber(due), scheduled = tonumber(due), resetting = resetting == '1', freed = freed == '1',
    }
  end
  local lock = {
    field = field, record = record, kind = '-', size = 0, override = 0, used = 0, H = 0, Q = 0, O = 0, W = 0,
    due = NEVER, scheduled = not (record and shard.watched) and NEVER, -- its score in DUE; false if unknown
  }
  if record then
    local sole = decode_ticket(record)
    lock.sole, lock.due, lock.H = sole, sole.deadline, 1
    lock.kind, lock.size, lock.used = sole.request.kind, sole.request.size, sole.request.permits
  end
  return lock
end

local function open(field, record)
  opened[field] = opened[field] or decode_lock(field, record)
  return opened[field]
end

local function is_empty(lock)
  return lock[HOLDER] + lock[WAITER] + lock[OBSERVER] + lock[WATCHER] + lock.override == 0
end

local function ticket_field(lock, id)
  return '#T' .. lock.number .. id
end

local function deadline_member(lock, ticket)
  return format('%s%s%013d%s', lock.number, BY_DEADLINE, ticket.deadline, ticket.id)
end

local function members(lock, ticket)
  local number, role, id, request = lock.number, ticket.role, ticket.id, ticket.request
  local by_deadline = deadline_member(lock, ticket)
  if role == HOLDER then
    return {by_deadline, number .. role .. ticket.stamp .. id}
  elseif role ~= WAITER then
    return {by_deadline, number .. role .. request.client .. id}
  end
  return {
    by_deadline,
    number .. role .. request.priority .. ticket.stamp .. id,
    number .. WAITER_BY_CLIENT .. request.client .. id,
    request.permits > 1 and format('%s%s%016d%s', number, WAITER_BY_PERMITS, request.permits, id) or nil,
  }
end

local function file(lock, ticket)
  lock.number = lock.number or next_token(shard)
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
    lock.used = lock.used + sign * ticket.request.permits
  end
  lock.changed = lock.changed or ticket.role ~= WATCHER
end

local function add(lock, role, id, request, deadline)
  local ticket = {role = role, deadline = deadline, stamp = next_token(shard), request = request, id = id}
  if role == HOLDER and is_empty(lock) then
    lock.sole = ticket
  else
    file_sole(lock)
    file(lock, ticket)
  end
  tally(lock, ticket, 1)
  lock.due = math.min(lock.due, deadline)
  return ticket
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

-- A sole ticket goes in DUE only for the watchers of every lock. Otherwise its
-- expiry concerns nobody until the lock is next used, or the census finds it.
local function save(lock)
  if lock.sole and (lock.override > 0 or lock.size ~= lock.sole.request.size or lock.resetting) then
    file_sole(lock) -- there is more to remember than the ticket says
  end
  local record, due = false, NEVER
  if lock.sole then
    record, due = encode_ticket(lock.sole), shard.watched and lock.sole.deadline or NEVER
  elseif not is_empty(lock) then
    lock.number, due = lock.number or next_token(shard), lock.due
    record = format('* %s %s %d %d %d %d %d %d %d %d %d %d', lock.number, lock.kind, lock.size, lock.override, lock.used,
      lock[HOLDER], lock[WAITER], lock[OBSERVER], lock[WATCHER], due, lock.resetting and 1 or 0, lock.freed and 1 or 0)
  end
  if record ~= lock.record then
    writes[lock.field] = record
  end
  if due ~= lock.scheduled then
    schedule(lock.field, due)
  end
end

