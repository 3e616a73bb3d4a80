-- What a change to an object lock leaves to be done. Chores are members of section U,
-- a letter and a subject, and settling does them in that order. One that runs out of
-- budget leaves its cursor in #C<number>. The lock is then overdue, so nothing is
-- added until the chore is done, and what it has passed stays passed.

local chores = {} -- letter -> function(lock, subject, cursor) -> nil when done, or else the cursor

local function plan(lock, chore)
  index(true, lock.number .. 'U' .. chore)
  lock.freed = true
end

local function reconsider(lock, waiter)
  relink(lock, waiter, UNLINKED)
  plan(lock, 'w' .. UNLINKED)
end

-- v identity: has the first waiters of an owner that was just granted looked at again, as they
-- may now be its re-entry. Any others, and those that become one later, are when they next renew.
function chores.v(lock, identity)
  if budget < 16 then
    return ''
  end
  for _, member in ipairs(scan(lock, 'J', '16', identity, identity)) do
    reconsider(lock, ticket_at(lock, member))
    budget = budget - 1
  end
end

local function recall(lock, identity)
  if identity ~= ZEROS and lock.Q > 0 then
    plan(lock, 'v' .. identity)
  end
end

function objects.renewed(lock, waiter)
  local ahead = lock.due > now and budget >= 1 and holds_any(lock, waiter.request.identity) and find(lock, waiter.request.link)
  if ahead and ahead.role == 'Q' then
    reconsider(lock, waiter)
    settle(lock)
  end
end

-- Takes note that a ticket is gone.
function objects.left(lock, ticket)
  if lock.Q > 0 and scan(lock, 'L', '1', ticket.id, ticket.id)[1] then
    plan(lock, 'w' .. ticket.id)
  end
  if ticket.role == 'H' and lock.O > 0 then
    plan(lock, 'x' .. ticket.request.key)
  end
  if ticket.request.permits > 0 then
    writes['#R' .. ticket.id] = false
  end
end

-- w id: grants each waiter that waited for this ticket, or links it to what is in its way now.
-- A cursor is good for one waiter only, and so begins with its id.
function chores.w(lock, id, cursor)
  while budget >= 1 do
    local member = scan(lock, 'L', '1', id, id)[1]
    if not member or (id == CLOSURE and shard.closed) then
      return nil
    end
    local waiter = ticket_at(lock, member)
    local request = waiter.request
    local found, paused = obstacle(lock, request, waiter.stamp, cursor and sub(cursor, 1, 36) == waiter.id and sub(cursor, 37) or nil)
    if paused then
      prolong(lock, waiter, request.place == 0 and now + 1000 or 0) -- a try does not renew its place
      return waiter.id .. paused
    elseif found then
      relink(lock, waiter, sub(found, -36))
    else
      admit(lock, waiter, linked(request, '-')) -- those that waited for it still do
      recall(lock, request.identity)
    end
    budget, cursor = budget - 2, nil
  end
  return cursor or ''
end

-- Evicts the tickets in a section that overlap key and that doomed, if given, picks.
local function evict_overlapping(lock, section, key, what, cursor, doomed)
  return select(2, walk(lock, section, key, function(position)
    if not doomed or doomed(position) then
      local ticket = ticket_at(lock, position)
      parts.evictions.evict(lock, ticket, what)
      budget = budget - 1.5
      if what == 'superseded' then -- for its holder to find, wherever that is
        writes['#Z' .. ticket.id] = format('%d', math.max(ticket.deadline, now + 60000))
      end
    end
  end, true, cursor))
end

-- x key: wakes the observers that overlap a released lock.
function chores.x(lock, key, cursor)
  return evict_overlapping(lock, 'N', key, 'woken', cursor)
end

-- r key: ends the leases that overlap an object that was reset.
function chores.r(lock, key, cursor)
  return evict_overlapping(lock, 'A', key, 'reset', cursor)
end

-- s identity key: ends other owners' O locks that overlap a promoted one.
function chores.s(lock, subject, cursor)
  local identity, key = sub(subject, 1, WIDTH), sub(subject, WIDTH + 1)
  return evict_overlapping(lock, 'A', key, 'superseded', cursor, function(position)
    return sub(position, #key + 1, #key + 1) == O and (identity == ZEROS or sub(position, #key + 2, -37) ~= identity)
  end)
end

-- Returns a holder's link with another client in it. The ninth ends the first's lease, as that would no longer hear of its end.
local function heirs(ticket, client)
  local link = ticket.request.link
  if link == '-' then
    return client
  elseif find_text(link, client, 1, true) then
    return link
  elseif #link >= 8 * #client then
    local first, rest = match(link, '([^,]+),(.*)')
    if first ~= ticket.request.client then
      tell(first, 'end ' .. ticket.id .. ' displaced')
    end
    link = rest
  end
  return link .. ',' .. client
end

-- Turns an O lock into E unless another owner holds an overlapping S. Returns the answer, or nil and a cursor.
local function promote(lock, ticket, client, cursor)
  if shard.closed then
    return 'closed'
  end
  local key, identity = ticket.request.key, ticket.request.identity
  local found, paused = walk(lock, 'A', key, function(position)
    local mode = sub(position, #key + 1, #key + 1)
    if mode ~= S then
      return sub(position, 1, #key) .. (mode < S and S or '~')
    end
    return identity == ZEROS or sub(position, #key + 2, -37) ~= identity or sub(position, 1, -37) .. '~'
  end, ticket.request.permits > 0, cursor)
  if paused then
    return nil, paused
  elseif found then
    return 'busy ' .. ticket_at(lock, found).request.owner
  end
  relink(lock, ticket, heirs(ticket, client), E, next_token())
  emit(lock, 'promoted', ticket)
  plan(lock, 's' .. identity .. key)
  return 'ok'
end

-- p id client nonce: goes on with a promotion, and leaves the answer in #R<id> for when its operation is sent again.
function chores.p(lock, subject, cursor)
  local id, client, nonce = match(subject, '(%S+) (%S+) (%S+)')
  local ticket = find(lock, id)
  if ticket then
    local answer, paused = promote(lock, ticket, client, cursor)
    writes['#R' .. id] = answer and nonce .. ' ' .. answer or false
    return paused
  end
end

-- Does the lock's chores. Returns false if some are left.
function objects.serve(lock, overdue)
  if overdue and lock.Q > 0 and not shard.closed and scan(lock, 'L', '1', CLOSURE, CLOSURE)[1] then
    plan(lock, 'w' .. CLOSURE)
  end
  local field = lock.freed and '#C' .. lock.number
  local saved = field and read(field)
  if saved then
    writes[field] = false
  end
  while lock.freed do
    local chore, cursor = match(saved or '', '^(.-)|(.*)') -- one that was begun goes first
    chore = chore or sub(scan(lock, 'U', '1')[1] or '', 18)
    if chore == '' then
      break
    end
    cursor, saved = budget < 1 and (cursor or '') or chores[sub(chore, 1, 1)](lock, sub(chore, 2), cursor ~= '' and cursor or nil), nil
    if cursor then
      writes[field] = chore .. '|' .. cursor
      return false
    end
    index(false, lock.number .. 'U' .. chore)
    budget = budget - 0.5
  end
  return true
end

