-- status: a snapshot of the lock.
--
-- Number   the longest list to return
-- Answer   kind other | size other
--          | ok size available holders waiters observers own_waiters own_observers,
--            then role id owner permits priority stamp left for each holder and waiter

function ops.status(lock, _, request, limit)
  local refusal = adopt(lock, request, true)
  if refusal or budget < 1 then
    return refusal or 'again'
  end

  local function own(role, section)
    local prefix = lock[role] > 0 and '[' .. lock.number .. section .. request.client
    return prefix and read_index('ZLEXCOUNT', prefix, prefix .. '~') or 0
  end
  local words = {format('ok %d %d %d %d %d %d %d',
    capacity(lock), available(lock), lock.H, lock.Q, lock.O, own('Q', 'C'), own('O', 'O'))}
  for _, role in ipairs({'H', 'Q'}) do
    for _, ticket in ipairs(tickets(lock, role, limit)) do
      local asked = ticket.request
      words[#words + 1] = format('%s %s %s %d %s %s %d',
        role, ticket.id, asked.owner, asked.permits, asked.priority, ticket.stamp, ticket.deadline - now)
    end
  end
  budget = budget - (#words - 1) / 2
  return table.concat(words, ' ')
end

