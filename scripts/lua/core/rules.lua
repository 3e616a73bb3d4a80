-- What differs between kinds of lock: whether a request fits beside the holders.
-- The rule for object locks is in objects/.

local function capacity(lock)
  return lock.override > 0 and lock.override or lock.size
end

local function available(lock)
  local free = capacity(lock) - (lock.kind == 'rwmutex' and lock.H or lock.used)
  return free > 0 and free or 0
end

-- A mutex is a semaphore of one permit, so the two share a rule. A writer
-- asks for that one permit, which a reader keeps from it. A reader asks for none.
local function fits(lock, request)
  if shard.closed then
    return false
  elseif request.permits == 0 then
    return lock.used == 0
  end
  return request.permits <= available(lock)
end

-- Whether a try for one permit would succeed.
local function has_room(lock)
  return lock.Q == 0 and available(lock) > 0 and not shard.closed
end

-- A lock in use keeps its kind and size, and an idle one takes the caller's.
-- Returns the refusal if they disagree.
local function adopt(lock, request, size_matters)
  if lock.H + lock.Q + lock.O + lock.override == 0 then
    lock.kind, lock.size = request.kind, request.size
  elseif lock.kind ~= request.kind then
    return 'kind ' .. lock.kind
  elseif size_matters and lock.override == 0 and lock.size ~= request.size then
    return format('size %d', lock.size)
  end
end

