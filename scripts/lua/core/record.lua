-- How locks and their tickets are stored. A lock's field in STATE is its escaped
-- name, and every other field starts with #.
--
-- A ticket is a client's stake in a lock, until a deadline, in one of four roles:
-- (H)older, waiter in the (Q)ueue, (O)bserver or (W)atcher.
--
--   request  client kind size permits priority place owner, and for an object more; see objects/
--   ticket   role deadline stamp request id
--   summary  * number kind size override used H Q O W due resetting freed sole *
--
-- Deadline, stamp and id are 13, 16 and 36 bytes wide. The stamp is a holder's
-- token, or else the order of arrival. A holder that has been alone since its
-- grant is the lock's sole, and is kept in the lock's record. If there is nothing
-- else to remember, that ticket is the whole record.
--
-- Any other ticket is filed under the field #T<number><id>. It has members in
-- INDEX, where all scores are 0, that run <number><section><rank><id>:
--
--   D  every ticket, by deadline    H     holders, by token
--   Q  waiters, in grant order      O, W  observers and watchers, by client
--   C  waiters, by client           P     waiters for several permits, by permits

local function decode_request(text)
  local request = requests[text]
  if request then
    return request
  end
  local at = find_text(text, '#', 1, true)
  if at then
    return parts.objects.decode(text, at, decode_request(sub(text, 1, at - 2)))
  end
  local client, kind, size, permits, priority, place, owner_at = match(text, '^([^ ]+) ([^ ]+) (%d+) (%d+) (%x+) (%d+) ()')
  request = {
    text = text, client = assert(client, 'unreadable record'), kind = kind, size = size + 0,
    permits = permits + 0, priority = priority, place = place + 0, owner = sub(text, owner_at),
  }
  requests[text] = request
  return request
end

local function decode_ticket(record, id, field)
  return {
    role = sub(record, 1, 1), deadline = digits[sub(record, 3, 15)], stamp = sub(record, 17, 32),
    request = decode_request(sub(record, 34, -38)), id = id or sub(record, -36), record = record, field = field,
  }
end

local function ticket_record(role, deadline, stamp, request, id)
  return role .. ' ' .. digits[deadline] .. ' ' .. stamp .. ' ' .. request .. ' ' .. id
end

local function encode_ticket(ticket)
  return ticket.record or ticket_record(ticket.role, ticket.deadline, ticket.stamp, ticket.request.text, ticket.id)
end

local function members(lock, ticket)
  local number, role, id, request = lock.number, ticket.role, ticket.id, ticket.request
  local by_deadline = number .. 'D' .. digits[ticket.deadline] .. id
  if request.key then
    return parts.objects.members(lock, ticket, by_deadline)
  elseif role ~= 'Q' then
    return by_deadline, number .. role .. (role == 'H' and ticket.stamp or request.client) .. id
  end
  return by_deadline, number .. 'Q' .. request.priority .. ticket.stamp .. id, number .. 'C' .. request.client .. id,
    request.permits > 1 and format('%sP%016d%s', number, request.permits, id) or nil
end

