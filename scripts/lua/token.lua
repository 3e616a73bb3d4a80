-- Returns 16 digits, the clock's unless it has not passed the last token.
local function token_after(last, micros)
  local token = last + 1
  return string.format('%016d', token > micros and token or micros)
end

