-- How many replicas must have a change before it counts. The number rises with what the server
-- shows. It falls only when clients report that replicas do not answer, and a failover would have shown.
--
-- A shortage has the times of its first and last report, the fewest replicas that answered,
-- and, if the others were not even connected, how many had ever connected by then.

local REPORT_GAP = 6000 -- the most between two reports of a client that keeps trying
local MINUTE = 60000

local function info(...)
  local text = redis.pcall('INFO', ...)
  return type(text) == 'string' and text or ''
end

-- Returns the server process's id, if we may know it, and its counts of replicas: all that are
-- online, those that acknowledge now, and those that have done so since the given time.
local function inspect(since)
  local text, server = info('server', 'replication'), {online = 0, lively = 0, heard = 0}
  local written = match(text, 'master_repl_offset:(%d+)')
  for offset, lag in string.gmatch(text, 'state=online,offset=(%d+),lag=(%d+)') do
    server.online = server.online + 1
    if offset ~= '0' or written == '0' then -- or else it is still loading
      server.lively = server.lively + (lag + 0 <= 1 and 1 or 0)
      server.heard = server.heard + (now - 1000 * lag >= since and 1 or 0)
    end
  end
  server.id = match(text, 'run_id:(%x+)')
  return server
end

-- For a shard that finds itself in another process. A promoted replica starts from the replicas
-- that it has. A primary that has only restarted may have been replaced meanwhile.
local function take_over(charter, server)
  local promoted = find_text(info('stats'), 'total_net_repl_input_bytes:[1-9]')
  charter.replicas = promoted and server.online or math.max(charter.replicas, server.online)
  charter.server, charter.shortage, charter.excused = server.id, nil, 0
end

local function count_replicas(charter, server)
  charter.replicas = math.max(charter.replicas, server.heard)
  if server.lively < charter.replicas or (charter.shortage and now < charter.shortage.last + REPORT_GAP / 2) then
    return
  end
  charter.shortage = nil
  -- A Sentinel that has just gone may be on the other side of a partition, and so counts for a minute more.
  local reply = server.lively > 0 and redis.pcall('PUBSUB', 'NUMSUB', '__sentinel__:hello')
  local sentinels = reply and reply[2]
  if sentinels and (sentinels >= charter.sentinels or now > charter.counted + MINUTE) then
    charter.sentinels, charter.counted = sentinels, now
  end
end

-- Goes on with fewer replicas. One that is there but too slow must not bring the next pause at once.
local function settle_for(charter, server, replicas)
  charter.replicas, charter.shortage, charter.excused = replicas, nil, server.lively > replicas and now + MINUTE or now
end

-- On Cluster, returns how many of this node's replicas have not been declared failed.
-- That takes most of the primaries, so a node that is cut off never sees it.
local function unfailed_replicas()
  local nodes, count = redis.pcall('CLUSTER', 'NODES'), 0
  local myself = type(nodes) == 'string' and match(nodes, '(%x+) %S+ myself,')
  for flags in string.gmatch(myself and nodes or '', ' (%S*slave%S*) ' .. (myself or '')) do
    count = count + (find_text(flags .. ',', 'fail,') and 0 or 1)
  end
  return myself and count
end

-- Takes a client's report that only some replicas have answered. It is doubtful if the Sentinels were silent.
local function miss_replicas(charter, server, answered, failover_time, doubtful)
  local full, partial = match(info('stats'), 'sync_full:(%d+)%s+sync_partial_ok:(%d+)')
  local connections = full and server.online <= answered and full + partial or nil
  local shortage = charter.shortage
  local unbroken = shortage and answered >= shortage.answered
    and (now <= shortage.last + REPORT_GAP or (connections and connections == shortage.connections))
  if doubtful or not unbroken then
    shortage = {first = now, answered = answered}
  end
  charter.shortage, shortage.last, shortage.connections = shortage, now, connections

  local unfailed = unfailed_replicas()
  if (unfailed and answered >= unfailed) or now - shortage.first >= failover_time then
    settle_for(charter, server, answered)
  end
end

