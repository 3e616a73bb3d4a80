-- reset: ends every lease, tells the holders and serves the queue.
--
-- Answer   ok | kind other

function ops.reset(lock, _, request)
  local refusal = adopt(lock, request)
  if refusal then
    return refusal
  end
  if lock.H == 0 then
    emit(lock, 'reset')
  end
  lock.resetting, lock.due = true, 0
  settle(lock)
  return 'ok'
end

