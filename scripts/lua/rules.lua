-- What differs between kinds of lock: whether a request fits beside the holders.

local function capacity(lock)
  return lock.override > 0 and lock.override or lock.size
end

local function available(lock)
  return math.max(capacity(lock) - lock.used, 0)
end

local function enough_permits(lock, request)
  return request.permits <= available(lock)
end

local RULES = {mutex = enough_permits, semaphore = enough_permits}

local function fits(lock, request)
  return RULES[request.kind](lock, request)
end

-- Whether a try for one permit would succeed.
local function has_room(lock)
  return lock[WAITER] == 0 and available(lock) > 0
end

-- A lock in use keeps its kind and size, and an idle one takes the caller's.
-- Returns the refusal if they disagree.
local function adopt(lock, request, size_matters)
  local busy = lock[HOLDER] + lock[WAITER] > 0
  if not busy and lock.override == 0 then
    lock.kind, lock.size = request.kind, request.size
  elseif lock.kind ~= request.kind then
    return 'kind ' .. lock.kind
  elseif size_matters and lock.override == 0 and lock.size ~= request.size then
    return 'size ' .. digits(lock.size)
  end
end

