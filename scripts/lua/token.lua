-- What batch.lua and the engine both use.

-- Returns 16 digits, the clock's unless it has not passed the last token.
local function token_after(last, micros)
  local token = string.format('%016d', micros)
  return token > last and token or string.format('%016d', tonumber(last) + 1)
end

