-- resize: overrides the size of every handle, and fails the waiters that cannot fit.
--
-- Number   the new size; 0 goes back to the request's own
-- Answer   ok | kind other | size other

function ops.resize(lock, _, request, size)
  local refusal = adopt(lock, request, size == 0)
  if refusal then
    return refusal
  end
  lock.size, lock.override, lock.due = request.size, size, 0
  emit(lock, 'resized')
  settle(lock)
  return 'ok'
end

