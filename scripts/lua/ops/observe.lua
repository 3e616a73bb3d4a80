-- observe: unless there is room, files a ticket that the next release ends.
--
-- Subject  request
-- Answer   ok | queued left due owner | kind other | size other

function ops.observe(lock, subject)
  local request = decode_request(subject)
  local refusal = adopt(lock, request, true)
  if refusal then
    return refusal
  end
  local known = find(lock, request.id)
  if known then
    return standing(lock, known)
  elseif has_room(lock) then
    return 'ok'
  end
  add(lock, request, OBSERVER, now + request.place)
  return standing(lock, request)
end

