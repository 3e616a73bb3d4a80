-- Finding the tickets whose arguments overlap a key. A position is a member
-- without its lock's number and section, or any text that sorts among those.

-- Returns nil if the key at the start of a position overlaps key, or else the next position where one may.
local function mismatch(position, key)
  for at = 3, #key, WIDTH do
    local theirs, ours = sub(position, at, at + WIDTH - 1), sub(key, at, at + WIDTH - 1)
    if theirs ~= ours and theirs ~= ZEROS and ours ~= ZEROS then
      return sub(position, 1, at - 1) .. (theirs < ours and ours or '~')
    end
  end
end

-- Gives judge each position in a section that overlaps key; an empty key overlaps all.
-- It answers true to stop, or may answer with the next position of interest.
--
-- Returns the position that it stopped at, or nil. If the walk is paged and the
-- budget runs out, it returns false and the position to go on from.
local function walk(lock, section, key, judge, paged, from)
  -- Only holders with a wildcard have a permit, so with none in use an exact key overlaps only itself.
  local stem = section == 'A' and lock.used == 0 and not paged and key or sub(key, 1, 2)
  local prefix, size = '[' .. lock.number .. section, 4
  from = from or stem
  while true do
    if changed > 0 and (stem ~= key or key == '' or stirred[key]) then
      flush()
    end
    local page = call('ZRANGEBYLEX', INDEX, prefix .. from, prefix .. stem .. '~', 'LIMIT', '0', size == 4 and '4' or size) -- Redis is slow to write a number
    for _, member in ipairs(page) do
      local position = sub(member, #prefix)
      if paged and budget < 1 then
        return false, position
      end
      budget = budget - 0.1
      local verdict = mismatch(position, key) or judge(position)
      if verdict == true then
        return position
      end
      from = verdict or position .. '~'
    end
    if #page < size then
      return nil
    end
    size, budget = min(2 * size, paged and 256 or 8), budget - 0.3
  end
end

-- Runs a search with a budget of its own, which it then takes from the call's.
local function within(allowance, search, ...)
  local spare = budget - allowance
  budget = allowance
  local found = search(...)
  budget = spare + budget
  return found
end

local function accept()
  return true
end

local function ticket_at(lock, position)
  return assert(find(lock, sub(position, -36)), 'a ticket is missing')
end

