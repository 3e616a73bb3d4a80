-- What differs between kinds of lock: whether a request fits beside the holders.

local function capacity(lock)
  return lock.override > 0 and lock.override or lock.size
end

local function available(lock)
  local free = capacity(lock) - lock.used
  return free > 0 and free or 0
end

-- A mutex is a semaphore of one permit, so the two share a rule.
local function fits(lock, request)
  return request.permits <= available(lock)
end

-- Whether a try for one permit would succeed.
local function has_room(lock)
  return lock.Q == 0 and available(lock) > 0
end

-- A lock in use keeps its kind and size, and an idle one takes the caller's.
-- Returns the refusal if they disagree.
local function adopt(lock, request, size_matters)
  if lock.H + lock.Q + lock.override == 0 then
    lock.kind, lock.size = request.kind, request.size
  elseif lock.kind ~= request.kind then
    return 'kind ' .. lock.kind
  elseif size_matters and lock.override == 0 and lock.size ~= request.size then
    return format('size %d', lock.size)
  end
end

