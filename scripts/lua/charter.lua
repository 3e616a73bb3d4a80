-- The charter is what a shard knows of itself, as JSON in #charter:
--
--   server             the process that last had the shard
--   epoch, history     see epochs.lua
--   longest            the longest that a holder may go on, unaware that its lease was lost
--   closed             until when a loss of data has closed the shard to grants
--   replicas           how many must acknowledge; shunned is until when it does not rise
--   since, missed      the first and the latest report of a shortage of replicas
--   sentinels          how many watch the server; counted is when that was so
--
-- Clients know part of it, the terms: "format epoch replicas sentinels longest". Each batch
-- begins with its client's, and needs no review if #terms has the same. A report of a shortage
-- adds "answered failover_time doubtful".

-- An entry this long moves a key to the encoding that finds entries without
-- a scan. It also keeps the key in existence, and shows that the key is whole.
local ANCHOR = '################################################################################'

-- Makes the shard new unless it has all its keys, since each is of no use without the others.
local function found_shard(layout, has_state)
  local has_due = call('ZRANGE', DUE, '-1', '-1')[1] == ANCHOR
  local has_index = call('ZLEXCOUNT', INDEX, '[' .. ANCHOR, '[' .. ANCHOR) == 1
  if has_state and has_due and has_index then
    return false
  elseif has_state or has_due or has_index then
    call('DEL', STATE, DUE, INDEX)
  end
  for i = 1, #stored do
    stored[i] = false
  end
  shard.due, shard.watched = 0, false
  call('ZADD', INDEX, '0', ANCHOR)
  writes['#format'], writes[ANCHOR], dues[ANCHOR] = layout, '', format('%d', NEVER)
  schedule('#census', now + CENSUS_PAUSE)
  return true
end

-- Brings the charter up to date with the server and with what the client knows. Returns the
-- news for the result's first line, " kept|lost closed_for terms", or else nil and a refusal.
local function review(theirs, token)
  local layout, epoch, replicas, sentinels, longest, report = string.match(theirs, '^(%S+) (%d+) (%d+) (%d+) (%d+)(.*)')
  local own = call('HMGET', STATE, '#format', '#charter')
  if own[1] and own[1] ~= layout then
    return nil, 'ERR ' .. STATE .. ' has format version/shard count ' .. own[1] .. ', but this client uses ' .. layout
  end
  local charter = not found_shard(layout, own[1]) and own[2] and cjson.decode(own[2])
    or {history = '', longest = 0, closed = 0, replicas = replicas + 0, sentinels = sentinels + 0, counted = now}

  local server, online, lively = inspect()
  if server ~= charter.server then
    charter.server = server
    begin_epoch(charter, '0')
    take_over(charter, online)
  end
  local answered, failover_time, doubtful = string.match(report, ' (%d+) (%d+) (%a+)')
  if answered and epoch == charter.epoch and replicas + 0 == charter.replicas then
    miss_replicas(charter, lively, answered + 0, failover_time + 0, doubtful == 'true')
  else
    count_replicas(charter, lively)
  end

  local loss = epoch ~= '0' and time_of_loss(charter, epoch, token)
  charter.longest = math.max(charter.longest, longest + 0)
  charter.closed = math.max(charter.closed, loss and loss + charter.longest or 0)
  shard.closed = charter.closed > now and charter.closed

  local terms = format('%s %s %d %d %d', layout, charter.epoch, charter.replicas, charter.sentinels, charter.longest)
  writes['#charter'], writes['#terms'] = cjson.encode(charter), not shard.closed and terms
  return format(' %s %d %s', loss and 'lost' or 'kept', math.max(0, charter.closed - now), terms)
end

