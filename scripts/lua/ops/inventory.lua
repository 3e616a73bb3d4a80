-- Operations that describe locks whatever their kind, each as
--
--   field kind size holders waiters observers owner left
--
-- The last two are of the longest-standing holder, if there is one and the lock is not for objects.

local function summarise(lock)
  local holder = lock.sole or (lock.kind ~= 'object' and tickets(lock, 'H', '1')[1])
  return format('%s %s %d %d %d %d %s %d', lock.field, lock.kind, capacity(lock), lock.H, lock.Q, lock.O,
    holder and holder.request.owner or '', holder and math.max(0, holder.deadline - now) or 0)
end

local function in_use(lock)
  return lock.H + lock.Q + lock.O + lock.override > 0
end

-- summary: describes the lock, unless it is idle.
--
-- Answer   ok description
function ops.summary(lock)
  return 'ok ' .. (in_use(lock) and summarise(lock) or '')
end

-- inventory: describes the locks in use in one step of a scan. The request's
-- owner is cursor:count:pattern, as HSCAN takes them.
--
-- Number   1 for only those with waiters
-- Answer   ok cursor description...
function ops.inventory(_, _, request, contended)
  if budget < 128 then
    return 'again'
  end
  budget = budget - 64
  local cursor, count, pattern = match(request.owner, '^(%d+):(%d+):(.*)')
  local step = call('HSCAN', STATE, cursor, 'MATCH', pattern, 'COUNT', count)
  local words, entries = {'ok ' .. step[1]}, step[2]

  local function consider(field, record)
    local was_open = opened[field]
    local lock = open(field, record)
    if lock.due <= now and budget >= 1 then
      budget = budget - 1
      settle(lock)
    elseif not was_open then
      opened[field] = nil -- nothing has changed, so there is nothing to save
    end
    if in_use(lock) and lock.Q >= contended and not (lock.sole and lock.Q == 0 and lock.sole.deadline <= now) then
      words[#words + 1] = summarise(lock)
    end
  end

  for i = 1, #entries, 2 do
    local field = entries[i]
    local record = writes[field] == nil and entries[i + 1] or writes[field]
    if record and field ~= EVERY_LOCK and sub(field, 1, 1) ~= '#' and (contended == 0 or sub(record, 1, 1) == '*') then
      pcall(consider, field, record) -- an unreadable record fails only its own operations
    end
  end
  return table.concat(words, ' ')
end

