-- status: a snapshot of the lock.
--
-- Number   the longest list to return
-- Answer   kind other | size other
--          | ok size available holders waiters observers own_waiters own_observers,
--            then role id owner permits priority stamp left for each holder and waiter

function ops.status(lock, _, request, limit)
  local refusal = adopt(lock, request, true)
  if refusal then
    return refusal
  end

  local function own(role, section)
    return lock[role] > 0 and call('ZLEXCOUNT', INDEX, bounds(lock, section, request.client, request.client)) or 0
  end
  local words = {format('ok %d %d %d %d %d %d %d', capacity(lock), available(lock),
    lock[HOLDER], lock[WAITER], lock[OBSERVER], own(WAITER, WAITER_BY_CLIENT), own(OBSERVER, OBSERVER))}
  for _, role in ipairs({HOLDER, WAITER}) do
    for _, ticket in ipairs(first(lock, role, limit)) do
      words[#words + 1] = table.concat({role, ticket.id, ticket.request.owner, digits(ticket.request.permits),
        ticket.request.priority, ticket.stamp, digits(ticket.deadline - now)}, ' ')
    end
  end
  budget = budget - (#words - 1) / 2
  return table.concat(words, ' ')
end

