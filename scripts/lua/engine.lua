-- What batch.lua asks of the engine.

-- Tickets that one call may touch for the sweep, and for its own operations.
local SWEEP_BUDGET, BATCH_BUDGET = 128, 384
-- How long a slot outlasts the last copy of its batch, for clients' error in reading our clock.
local SLOT_MARGIN = 5000

local function visit_lock(field, record)
  local lock = open(field, record)
  lock.scheduled = false
  settle(lock)
end

local function visit_slot(field, record)
  local keep_until = record and tonumber(string.match(record, '^%d+ (%d+)')) + SLOT_MARGIN or 0
  if keep_until > now or field == ARGV[4] then
    schedule(field, math.max(keep_until, now + SLOT_MARGIN))
  else
    writes[field] = false
  end
end

-- Attends to whatever has come due in the shard, on behalf of clients that may be dead.
local function sweep()
  budget = SWEEP_BUDGET
  local entries = call('ZRANGE', DUE, '0', digits(SWEEP_BUDGET), 'WITHSCORES')
  shard.due = NEVER
  for i = 1, #entries, 2 do
    local field, due = entries[i], tonumber(entries[i + 1])
    if due > now or budget < 1 then
      shard.due = math.min(shard.due, due)
      break
    end
    dues[field] = false
    if not pcall(string.sub(field, 1, 1) == 'S' and visit_slot or visit_lock, field, call('HGET', STATE, field)) then
      opened[field] = nil -- an unreadable record fails the operations on its own lock and nothing else
    end
    budget = math.min(budget, SWEEP_BUDGET - (i + 1) / 2)
  end
  writes.due = digits(shard.due)
  budget = BATCH_BUDGET
end

local function attempt(field, record, verb, subject, number)
  local lock = open(field, record)
  if budget < 1 or (lock.due <= now and not settle(lock)) then
    return 'again'
  end
  budget = budget - 1
  return ops[verb](lock, subject, number)
end

local function run(field, record, verb, subject, number)
  local ok, result = pcall(attempt, field, record, verb, subject, number)
  if ok then
    return result
  end
  return 'failed ' .. string.gsub(type(result) == 'table' and result.err or result, '\n', ' ')
end

local function save_all()
  for _, lock in pairs(opened) do
    save(lock)
  end
end

budget = BATCH_BUDGET
return {sweep = sweep, run = run, save = save_all, publish = publish}
