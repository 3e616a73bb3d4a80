-- What the verbs for a lease share, whatever its kind.

-- The answer for a lease that is not there. Only object locks get superseded.
local function absence(id, kind)
  return kind == 'object' and read('#Z' .. id) and 'superseded' or 'gone'
end

-- Makes a verb of a function(lock, ticket, number, request), for a lease that any client may name.
local function on_lease(change)
  return function(lock, id, request, number)
    local refusal = request and adopt(lock, request)
    if refusal then
      return refusal
    end
    local ticket = find(lock, id)
    if ticket and ticket.role == 'H' then
      return change(lock, ticket, number, request)
    end
    return absence(id, request and request.kind)
  end
end

