-- How many replicas must have a change before it counts. The number rises with what the server
-- shows. It falls only when clients report that replicas do not answer, and a failover would have shown.

local function info(...)
  local text = redis.pcall('INFO', ...)
  return type(text) == 'string' and text or ''
end

-- Returns the server process's id, its count of replicas, and of those that acknowledge.
local function inspect()
  local text, online, lively = info('server', 'replication'), 0, 0
  local written = string.match(text, 'master_repl_offset:(%d+)')
  for offset, lag in string.gmatch(text, 'state=online,offset=(%d+),lag=(%d+)') do
    local loading = offset == '0' and written ~= '0'
    online, lively = online + 1, lively + ((loading or lag + 0 > 1) and 0 or 1)
  end
  return string.match(text, 'run_id:(%x+)') or '-', online, lively
end

-- For a shard that finds itself in another process. A promoted replica starts from the replicas
-- that it has. A primary that has only restarted may have been replaced meanwhile.
local function take_over(charter, online)
  local promoted = string.find(info('stats'), 'total_net_repl_input_bytes:[1-9]')
  charter.replicas = promoted and online or math.max(charter.replicas, online)
  charter.since, charter.missed, charter.shunned = nil, 0, 0
end

local function count_replicas(charter, lively)
  if lively < charter.replicas or now < charter.missed + 3000 then
    return
  end
  charter.since = nil
  if now >= charter.shunned then
    charter.replicas = lively
  end
  -- A Sentinel that has just gone may be on the other side of a partition, and so counts for a minute more.
  local reply = lively > 0 and redis.pcall('PUBSUB', 'NUMSUB', '__sentinel__:hello')
  local sentinels = reply and reply[2] or 0
  if sentinels >= charter.sentinels or now > charter.counted + 60000 then
    charter.sentinels, charter.counted = sentinels, now
  end
end

-- On Cluster, returns how many of this node's replicas have not been declared failed.
-- That takes most of the primaries, so a node that is cut off never sees it.
local function unfailed_replicas()
  local nodes, count = redis.pcall('CLUSTER', 'NODES'), 0
  local myself = type(nodes) == 'string' and string.match(nodes, '(%x+) %S+ myself,')
  for flags in string.gmatch(myself and nodes or '', ' (%S*slave%S*) ' .. (myself or '')) do
    count = count + (string.find(flags .. ',', 'fail,') and 0 or 1)
  end
  return myself and count
end

-- Takes a client's report that only some replicas have answered. It is doubtful if the Sentinels were silent.
local function miss_replicas(charter, lively, answered, failover_time, doubtful)
  local unfailed = unfailed_replicas()
  -- One of Cluster's many shards may have had no call to tell it that an earlier shortage was over.
  if doubtful or not charter.since or (unfailed and now > charter.missed + 10000) then
    charter.since = now
  end
  charter.missed = now
  if (unfailed and answered >= unfailed) or now - charter.since >= failover_time then
    -- A replica that is there but too slow must not bring the next pause at once.
    charter.replicas, charter.since, charter.missed, charter.shunned = answered, nil, 0, lively > answered and now + 60000 or 0
  end
end

