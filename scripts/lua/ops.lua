-- Each file in ops/ adds its verbs: function(lock, id, request, number) -> answer.
-- Any other verb is in objects/ops.lua.
local ops = {}

-- The answer for a lease that is not there. Only object locks get superseded.
local function absence(id, kind)
  return kind == 'object' and read('#Z' .. id) and 'superseded' or 'gone'
end

