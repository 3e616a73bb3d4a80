-- Finding a lock's tickets.

local fetched -- field -> the ticket that it had, or false, for each operation on a lock with a number

local function prefetch()
  local fields, count, ids, prefix = {}, 0, ARGV[4], false
  for i = 1, #ids / 36 do
    local record = stored[5 + i]
    if ARGV[5 + i] ~= '#' then
      prefix = record and sub(record, 1, 1) == '*' and '#T' .. sub(record, 3, 18)
    end
    if prefix then
      count = count + 1
      fields[count] = prefix .. sub(ids, 36 * i - 35, 36 * i)
    end
  end
  fetched = {}
  local records = count > 2 and call('HMGET', STATE, unpack(fields))
  for i = 1, records and count or 0 do
    fetched[fields[i]] = records[i]
  end
end

local function read(field)
  local value = writes[field]
  if value == nil then
    if not fetched then
      prefetch()
    end
    value = fetched[field]
  end
  if value == nil then
    return call('HGET', STATE, field)
  end
  return value
end

local function find(lock, id)
  if lock.sole and lock.sole.id == id then
    return lock.sole
  elseif lock.number then
    local field = '#T' .. lock.number .. id
    local record = read(field)
    return record and decode_ticket(record, id, field)
  end
end

-- The first members of a section whose rank starts with from, to, or anything between.
local function scan(lock, section, limit, from, to)
  if not lock.number then
    return {}
  end
  local prefix = '[' .. lock.number .. section
  return read_index('ZRANGEBYLEX', prefix .. (from or ''), prefix .. (to or '') .. '~', 'LIMIT', '0', limit)
end

-- The same as tickets. A section that is a role has all the tickets in that role.
local function tickets(lock, section, limit, from, to)
  if section == 'H' and lock.sole then
    return {lock.sole}
  end
  local found = lock[section] == 0 and {} or scan(lock, section, limit, from, to)
  for i = 1, #found do
    found[i] = assert(find(lock, sub(found[i], -36)), 'a ticket is missing')
  end
  return found
end

