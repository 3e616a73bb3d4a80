-- observe: unless there is room, files a ticket that the next release ends.
--
-- Answer   ok | queued left due owner | kind other | size other

function ops.observe(lock, id, request)
  local refusal = adopt(lock, request, true)
  if refusal then
    return refusal
  end
  if has_room(lock) then
    return 'ok'
  end
  touch(lock)
  return standing(lock, add(lock, 'O', id, request, now + request.place))
end

