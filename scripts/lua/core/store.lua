-- Opening a lock, changing its tickets and saving it.

-- Tokens also number locks, and rank waiters by arrival.
local function next_token()
  shard.token = token_after(shard.token, micros)
  return shard.token
end

-- Has the sweep visit a member at the given time.
local function schedule(member, due)
  dues[member] = due < NEVER and digits[due]
  if due < shard.due then
    shard.due, writes['#due'] = due, dues[member]
  end
end

-- When to visit a lock that is just one ticket, while somebody watches every lock.
-- Once nobody does, its release leaves DUE alone, so that must not be far off.
local function watched_due(deadline)
  return min(deadline, now + 30000)
end

-- Returns the lock with the given field and record. lock[role] counts its tickets
-- in that role, none ends before lock.due, and lock.scheduled is its score in DUE.
local function open(field, record)
  shard.begun = shard.begun or call('HDEL', STATE, '#') -- deletes nothing; see batch.lua on a server that is out of memory
  local lock = opened[field]
  if lock then
    return lock
  elseif record and sub(record, 1, 1) == '*' then
    local number, kind, size, override, used, holders, waiters, observers, watchers, due, resetting, freed, sole_at =
      match(record, '^%* (%d+) ([^ ]+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d) (%d) ()')
    due = assert(due, 'unreadable record') + 0
    lock = {
      field = field, record = record, number = number, kind = kind, size = size + 0, override = override + 0,
      used = used + 0, H = holders + 0, Q = waiters + 0, O = observers + 0, W = watchers + 0, due = due,
      scheduled = due, resetting = resetting == '1', freed = freed == '1',
      sole = sole_at < #record - 1 and decode_ticket(sub(record, sole_at, -3)),
    }
    if kind == 'object' then
      lock.listed = lock.H > 0
    end
  else
    lock = {
      field = field, record = record, kind = '-', size = 0, override = 0, used = 0, H = 0, Q = 0, O = 0, W = 0,
      due = NEVER, scheduled = record and shard.watched and UNKNOWN or NEVER,
      sole = record and decode_ticket(record),
    }
    if record then
      local request = lock.sole.request
      lock.kind, lock.size, lock.used, lock.H, lock.due = request.kind, request.size, request.permits, 1, lock.sole.deadline
    end
  end
  opened[field] = lock
  return lock
end

-- Changes to INDEX wait until it is next read, so that a batch makes them together.
local function flush()
  local put, p, delete, d = {}, 0, {}, 0
  for member, present in pairs(changes) do
    if present then
      put[p + 1], put[p + 2], p = '0', member, p + 2
    else
      delete[d + 1], d = member, d + 1
    end
  end
  if d > 0 then
    call('ZREM', INDEX, unpack(delete))
  end
  if p > 0 then
    call('ZADD', INDEX, unpack(put))
  end
  changes, changed = {}, 0
end

-- Adds or removes up to five members.
local function index(present, a, b, c, d, e)
  changes[a], changes[b or a] = present, present
  if c or d or e then
    changes[c or a], changes[d or a], changes[e or a] = present, present, present
  end
  changed = changed + 1
  if changed > 400 then -- more than unpack might take
    flush()
  end
end

local function read_index(command, ...)
  if changed > 0 then
    flush()
  end
  return call(command, INDEX, ...)
end

local function file(lock, ticket)
  lock.number = lock.number or next_token()
  index(true, members(lock, ticket))
  ticket.field = ticket.field or '#T' .. lock.number .. ticket.id
  writes[ticket.field] = encode_ticket(ticket)
end

local function add(lock, role, id, request, deadline)
  local ticket = {role = role, deadline = deadline, stamp = next_token(), request = request, id = id}
  if role ~= 'H' or request.key then
    file(lock, ticket)
  elseif lock.H == 0 then
    lock.sole = ticket
  else
    if lock.sole then
      file(lock, lock.sole)
      lock.sole = false
    end
    file(lock, ticket)
  end
  lock[role], lock.used = lock[role] + 1, lock.used + (role == 'H' and request.permits or 0)
  lock.due = min(lock.due, deadline, shard.closed or NEVER)
  return ticket
end

local function remove(lock, ticket)
  local role = ticket.role
  if ticket == lock.sole then
    lock.sole = false
  else
    index(false, members(lock, ticket))
    writes[ticket.field] = false
  end
  lock[role], lock.used = lock[role] - 1, lock.used - (role == 'H' and ticket.request.permits or 0)
end

-- Moves a ticket's deadline, but to an earlier time only if told to.
local function prolong(lock, ticket, deadline, even_back)
  if deadline <= ticket.deadline and not even_back then
    return
  elseif ticket == lock.sole then
    ticket.deadline, ticket.record = deadline, nil
  else
    index(false, (members(lock, ticket)))
    ticket.deadline, ticket.record = deadline, nil
    lock.due = min(lock.due, deadline)
    file(lock, ticket)
  end
end

local function save(lock)
  local record, due, sole = false, NEVER, lock.sole
  local rest = lock.Q + lock.O + lock.W + lock.override
  if sole and rest == 0 and lock.size == sole.request.size and not lock.resetting then
    -- Unless somebody watches every lock, this one's expiry concerns nobody
    -- until it is next used, or the census finds it.
    record, due = encode_ticket(sole), shard.watched and watched_due(sole.deadline) or NEVER
  elseif lock.H + rest > 0 or (lock.freed and lock.kind == 'object') then -- which has chores left
    lock.number, due = lock.number or next_token(), lock.due
    record = format('* %s %s %d %d %d %d %d %d %d %d %s %s ', lock.number, lock.kind, lock.size, lock.override, lock.used,
      lock.H, lock.Q, lock.O, lock.W, due, lock.resetting and '1' or '0', lock.freed and '1' or '0')
      .. (sole and encode_ticket(sole) or '') .. ' *'
  end
  if record ~= lock.record then
    writes[lock.field] = record
  end
  local listed = lock.kind == 'object' and lock.H > 0
  if listed ~= (lock.listed or false) then
    parts.objects.enrol(lock, listed)
  end
  if due ~= lock.scheduled then
    schedule(lock.field, due)
  end
end

