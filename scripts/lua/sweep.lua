-- Work that any call does for the whole shard, on behalf of clients that may be dead.

local SWEEP_BUDGET = 128
local CENSUS, CENSUS_PAUSE = '#census', 30000
-- How long a slot's result is kept: the validity of a batch, and a margin for
-- the client's error in reading our clock.
local SLOT_LIFE = 40000

-- Walks a step further through STATE, to find what DUE does not list: old slots,
-- and sole tickets that have expired or that somebody now watches.
local function take_census()
  local step = call('HSCAN', STATE, call('HGET', STATE, CENSUS) or '0', 'COUNT', '256')
  local cursor, entries = step[1], step[2]
  for i = 1, #entries, 2 do
    local field, record = entries[i], entries[i + 1]
    if sub(field, 1, 2) == '#S' and field ~= ARGV[5] then
      if (tonumber(string.match(record, ' (%d+)') or 0)) * 1000 + SLOT_LIFE < now then
        writes[field] = false
      end
    elseif sub(field, 1, 1) ~= '#' and sub(record, 1, 1) == HOLDER then
      local deadline = tonumber(sub(record, 3, 15)) or NEVER
      if deadline <= now or shard.watched then
        schedule(field, deadline)
      end
    end
  end
  writes[CENSUS] = cursor
  schedule(CENSUS, cursor == '0' and now + CENSUS_PAUSE or now)
end

local function restart_census()
  writes[CENSUS] = '0'
  schedule(CENSUS, now)
end

-- An entry this long moves a key to the encoding that finds entries without a
-- scan. It also keeps the key in existence.
local function set_up()
  local anchor = string.rep('#', 80)
  call('ZADD', INDEX, '0', anchor)
  writes['#format'], writes[anchor], dues[anchor] = ARGV[1], '', digits(NEVER)
  schedule(CENSUS, now + CENSUS_PAUSE)
end

local function visit(field)
  local lock = open(field, call('HGET', STATE, field))
  lock.scheduled = false
  settle(lock)
end

local function sweep(is_new)
  budget, shard.due = SWEEP_BUDGET, NEVER
  if is_new then
    set_up()
  end
  local entries = call('ZRANGE', DUE, '0', digits(SWEEP_BUDGET), 'WITHSCORES')
  for i = 1, #entries, 2 do
    local member, due = entries[i], tonumber(entries[i + 1])
    if due > now or budget < 1 then
      shard.due = math.min(shard.due, due)
      break
    elseif member == CENSUS then
      take_census()
    elseif not pcall(visit, member) then
      opened[member], dues[member] = nil, false -- an unreadable record fails only its own operations
    end
    budget = math.min(budget, SWEEP_BUDGET - (i + 1) / 2)
  end
  writes['#due'], budget = digits(shard.due), BATCH_BUDGET
end

-- Each file in ops/ adds its verbs: function(lock, id, request, number) -> answer.
local ops = {}

