-- The verbs that only object locks have.

-- claim: take, for an object.
--
-- Number   the lease's TTL
-- Answer   held token left | queued left due owner | busy owner | closed | kind other
--
-- A request whose search runs out of budget joins the queue, where the chores go on with
-- it. If it is a try, it is told to come again, and then learns how that has ended.
function objects.claim(lock, id, request, ttl)
  local refusal = adopt(lock, request)
  refusal = refusal or (shard.closed and request.place == 0 and not find(lock, id) and 'closed')
  if refusal or (budget < 1 and lock.Q > 0) then
    return refusal or 'again'
  end
  lock.number = lock.number or next_token()
  local known = lock.H + lock.Q > 0 and find(lock, id)
  if known and known.role == 'Q' and request.place == 0 then
    refusal = 'busy ' .. objects.blocker(lock, known.request)
    finish(lock, known)
    settle(lock)
    return refusal
  elseif known then
    if request.place == 0 then
      prolong(lock, known, now + ttl, true)
    end
    return standing(lock, known)
  end

  local found, paused = obstacle(lock, request)
  if not found and not paused then
    local ticket = grant(lock, id, request, now + ttl)
    if lock.Q > 0 then
      recall(lock, request.identity)
      settle(lock)
    end
    return standing(lock, ticket)
  elseif found and request.place == 0 then
    return 'busy ' .. objects.blocker(lock, request, sub(found, -36))
  end
  local ticket = add(lock, 'Q', id, linked(request, found and sub(found, -36) or UNLINKED), now + (request.place > 0 and request.place or 1000))
  touch(lock, ticket)
  if paused then
    plan(lock, 'w' .. UNLINKED)
    lock.due = 0
  end
  return request.place > 0 and standing(lock, ticket) or 'again'
end

-- sight: observe, for an object. There is room when no lock overlaps it.
--
-- Answer   ok | queued left due owner | closed | kind other
function objects.sight(lock, id, request)
  local refusal = adopt(lock, request)
  if refusal or shard.closed or lock.H == 0 then
    return refusal or shard.closed and 'closed' or 'ok'
  end
  local found, paused = walk(lock, 'A', request.key, accept, request.permits > 0)
  if not found and not paused then
    return 'ok'
  end
  local ticket = add(lock, 'O', id, request, now + request.place)
  touch(lock, ticket)
  if paused then
    plan(lock, 'y' .. id)
    lock.due = 0
  end
  return standing(lock, ticket)
end

-- y id: goes on looking for what an observer has to wait for, and wakes it if there is nothing.
function chores.y(lock, id, cursor)
  local ticket = find(lock, id)
  if ticket then
    local found, paused = walk(lock, 'A', ticket.request.key, accept, true, cursor)
    if not found and not paused then
      parts.evictions.evict(lock, ticket, 'woken')
    end
    return paused
  end
end

-- clear: reset, for the leases that overlap an object.
--
-- Answer   ok | kind other
function objects.clear(lock, _, request)
  local refusal = adopt(lock, request)
  if refusal then
    return refusal
  elseif lock.H == 0 or not walk(lock, 'A', request.key, accept, request.permits > 0) then
    emit(lock, 'reset', {id = '', stamp = '0', request = request})
  end
  if lock.H > 0 then
    plan(lock, 'r' .. request.key)
    settle(lock)
  end
  return 'ok'
end

local function describe(ticket)
  local request = ticket.request
  return format('%s %s %s %s %s %s %d %s %s %s', ticket.role, ticket.id, request.client, request.owner, request.priority,
    ticket.stamp, ticket.deadline - now, request.mode, objects.labels(request))
end

-- resume: has the client told what becomes of a lease.
--
-- Answer   ok description | closed | gone | superseded | kind other
objects.resume = on_lease(function(lock, ticket, _, request)
  if shard.closed then -- it may have been released, and the lock granted again, in what was lost
    return 'closed'
  end
  relink(lock, ticket, heirs(ticket, request.client))
  return 'ok ' .. describe(ticket)
end)

-- promote: turns an O lock into E, with a new token, and resumes it.
--
-- Number   tells this operation from an earlier one
-- Answer   as resume | busy owner | mode other
objects.promote = on_lease(function(lock, ticket, nonce, request)
  nonce = format('%d', nonce)
  local answer = ticket.request.permits > 0 and match(read('#R' .. ticket.id) or '', '^' .. nonce .. ' (.*)')
  if not answer and ticket.request.mode ~= O then
    return 'mode ' .. ticket.request.mode
  end
  answer = answer or promote(lock, ticket, request.client)
  if not answer then
    plan(lock, 'p' .. ticket.id .. ' ' .. request.client .. ' ' .. nonce)
  end
  settle(lock)
  return answer == 'ok' and 'ok ' .. describe(ticket) or answer or 'again'
end)

-- refresh: sets a lease's time left, and tells its holder.
--
-- Number   the time
-- Answer   ok | gone | superseded | kind other
objects.refresh = on_lease(function(lock, ticket, ttl)
  prolong(lock, ticket, now + ttl, true)
  touch(lock, ticket)
  parts.evictions.inform(ticket, 'check ' .. ticket.id)
  return 'ok'
end)

-- list: describes the tickets that overlap the request's key, and have its owner if it has one.
-- Its argument names the sections to read, and its note is a position in the first.
--
-- Answer   ok sections position description... | kind other
--          The sections are those left to read, or - for none.
function objects.list(lock, _, request)
  if request.key == '' and lock.kind ~= 'object' then
    return 'ok - -' -- a listing of a name that has none
  end
  local refusal = adopt(lock, request)
  if refusal or budget < 64 then
    return refusal or 'again'
  end
  local words, sections, from = {''}, objects.labels(request)
  from = from ~= '-' and from or nil
  while sections ~= '' and lock.number do
    from = select(2, walk(lock, sub(sections, 1, 1), request.key, function(position)
      local ticket = ticket_at(lock, position)
      if request.owner == '' or ticket.request.owner == request.owner then
        words[#words + 1] = describe(ticket)
      end
      budget = budget - 0.8 - #ticket.record / 4096
    end, true, from))
    if from then
      break
    end
    sections = sub(sections, 2)
  end
  words[1] = from and 'ok ' .. sections .. ' ' .. from or 'ok - -'
  return table.concat(words, ' ')
end

-- names: lists the names that have object locks, after the one in the request's owner.
--
-- Number   how many
-- Answer   ok name...
function objects.names(_, _, request, limit)
  local names = read_index('ZRANGEBYLEX', '(' .. NAMES .. request.owner, '(0000000000000000U', 'LIMIT', '0', limit)
  for i = 1, #names do
    names[i] = sub(names[i], 18)
  end
  return 'ok ' .. table.concat(names, ' ')
end

