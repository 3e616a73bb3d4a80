-- resize: overrides the size of every handle, and fails the waiters that cannot fit.
--
-- Number   the new size; 0 goes back to that of the handles
-- Answer   ok | kind other | size other

function ops.resize(lock, _, request, size)
  local refusal = adopt(lock, request)
  if refusal then
    return refusal
  elseif size == 0 and lock.H + lock.Q > 0 and lock.size ~= request.size then
    return format('size %d', lock.size)
  elseif lock.H + lock.Q == 0 then
    lock.size = request.size
  end
  lock.override, lock.due = size, 0
  emit(lock, 'resized')
  settle(lock)
  return 'ok'
end

