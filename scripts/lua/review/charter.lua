-- The charter is what a shard knows of itself, as JSON in #charter:
--
--   server             the process that last had the shard
--   epoch, history     see epochs.lua
--   longest            the longest that a holder may go on, unaware that its lease was lost
--   closed             until when a loss of data has closed the shard to grants
--   replicas           how many must acknowledge; see replicas.lua for that and for the shortage
--   excused            a replica that has been silent since before this time does not count
--   sentinels          how many watch the server; counted is when that was so
--
-- Clients know part of it, the terms: "format epoch replicas sentinels longest". Each batch
-- begins with its client's, and needs no review if #terms has the same. A report of a shortage
-- adds "answered failover_time doubtful", and an operator's word that all is as it should be, "accept".

-- An entry this long moves a key to the encoding that finds entries without
-- a scan. It also keeps the key in existence, and shows that the key is whole.
local ANCHOR = '################################################################################'
local DEFAULT_TTL = 15000

-- Returns the charter. It makes the shard new unless it has all its keys, since each is of no use without the others.
local function load_charter(layout, has_state, saved, blank)
  local has_due = call('ZRANGE', DUE, '-1', '-1')[1] == ANCHOR
  local has_index = call('ZLEXCOUNT', INDEX, '[' .. ANCHOR, '[' .. ANCHOR) == 1
  if has_state and has_due and has_index then
    return saved and cjson.decode(saved) or blank
  elseif has_state or has_due or has_index then
    call('DEL', STATE, DUE, INDEX)
    blank.longest = saved and cjson.decode(saved).longest or blank.longest > 0 and blank.longest or DEFAULT_TTL
    blank.closed = now + blank.longest
  end
  for i = 1, #stored do
    stored[i] = false
  end
  shard.due, shard.watched = 0, false
  call('ZADD', INDEX, '0', ANCHOR)
  writes['#format'], writes[ANCHOR], dues[ANCHOR] = layout, '', format('%d', NEVER)
  parts.sweep.plan_census()
  return blank
end

-- Brings the charter up to date with the server and with what the client knows. Returns the
-- news for the result's first line, " kept|lost closed_for terms", or else nil and a refusal.
function review.run(theirs, token)
  local layout, epoch, replicas, sentinels, longest, report = match(theirs, '^(%S+) (%d+) (%d+) (%d+) (%d+)(.*)')
  local own = call('HMGET', STATE, '#format', '#charter')
  if own[1] and own[1] ~= layout then
    return nil, 'ERR ' .. STATE .. ' has format version/shard count ' .. own[1] .. ', but this client uses ' .. layout
  end
  local charter = load_charter(layout, own[1], own[2], {
    history = '', longest = longest + 0, closed = 0, replicas = replicas + 0, excused = 0, sentinels = sentinels + 0, counted = now,
  })

  local server = inspect(charter.excused)
  if not charter.epoch or (server.id and server.id ~= charter.server) then
    begin_epoch(charter, '0')
    take_over(charter, server)
  end
  local answered, failover_time, doubtful = match(report, ' (%d+) (%d+) (%a+)')
  if report == ' accept' then
    settle_for(charter, server, server.lively)
    charter.sentinels = 0
  elseif answered and epoch == charter.epoch and replicas + 0 == charter.replicas then
    miss_replicas(charter, server, answered + 0, failover_time + 0, doubtful == 'true')
  else
    count_replicas(charter, server)
  end

  local loss = epoch ~= '0' and time_of_loss(charter, epoch, token)
  charter.longest = math.max(charter.longest, longest + 0)
  charter.closed = math.max(charter.closed, loss and loss + charter.longest or 0)
  shard.closed = charter.closed > now and charter.closed

  local terms = format('%s %s %d %d %d', layout, charter.epoch, charter.replicas, charter.sentinels, charter.longest)
  writes['#charter'], writes['#terms'] = cjson.encode(charter), not shard.closed and terms
  return format(' %s %d %s', loss and 'lost' or 'kept', math.max(0, charter.closed - now), terms)
end

