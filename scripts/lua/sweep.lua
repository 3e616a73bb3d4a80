-- Work that any call does for the whole shard, on behalf of clients that may be
-- dead: it settles the locks that DUE lists as overdue, and takes the census.

local LIMIT, REVIEW_PAUSE = 128, 250 -- a call that finds the shard due also reviews it
-- How long a slot's result is kept: the validity of a batch, and a margin for
-- the client's error in reading our clock.
local SLOT_LIFE = 40000

function sweep.plan_census()
  schedule('#census', now + 30000)
end

-- Walks a step further through STATE, to find what DUE does not list: old slots, stamps and
-- notes of superseded leases, and locks of one ticket that has expired or that somebody now watches.
local function take_census()
  local step = call('HSCAN', STATE, call('HGET', STATE, '#census') or '0', 'COUNT', '256')
  local cursor, entries = step[1], step[2]
  for i = 1, #entries, 2 do
    local field, record = entries[i], entries[i + 1]
    if sub(field, 1, 2) == '#S' then
      if tonumber(match(record, ' (%d+)') or 0) * 1000 + SLOT_LIFE < now then
        call('HDEL', STATE, field)
      end
    elseif sub(field, 1, 2) == '#Z' then
      if tonumber(record) < now then
        call('HDEL', STATE, field)
      end
    elseif sub(field, 1, 1) ~= '#' and sub(record, 1, 1) == 'H' then
      local deadline = tonumber(sub(record, 3, 15)) or NEVER
      if deadline <= now or shard.watched then
        schedule(field, watched_due(deadline))
      end
    end
  end
  writes['#census'] = cursor
  if cursor == '0' then
    sweep.plan_census()
  else
    schedule('#census', now)
  end
end

local function visit(field)
  local lock = open(field, call('HGET', STATE, field))
  lock.scheduled = UNKNOWN
  settle(lock)
end

function sweep.run()
  local batch_budget = budget
  budget, shard.due = LIMIT, now + REVIEW_PAUSE

  local entries = call('ZRANGE', DUE, '0', LIMIT, 'WITHSCORES')
  for i = 1, #entries, 2 do
    local member, due = entries[i], tonumber(entries[i + 1])
    if due > now or budget < 1 then
      shard.due = min(shard.due, due)
      break
    elseif member == '#census' then
      take_census()
    elseif not pcall(visit, member) then
      opened[member], dues[member] = nil, false -- an unreadable record fails only its own operations
    end
    budget = min(budget, LIMIT - (i + 1) / 2)
  end
  writes['#due'], budget = format('%d', shard.due), batch_budget
end

