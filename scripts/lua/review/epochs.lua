-- Noticing that Redis has lost data. A shard's life is cut into epochs, one for each server
-- process and each loss, and named by their first tokens. A client names the epoch and the last
-- token that it has seen. If the shard cannot account for those, what it saw is gone.

local HISTORY = 8 * 34 -- bytes: eight past epochs, each with its last token

local function begin_epoch(charter, floor)
  if charter.epoch then
    charter.history = sub(charter.history .. charter.epoch .. ' ' .. shard.token .. ' ', -HISTORY)
  end
  shard.token = floor > shard.token and floor or shard.token
  charter.epoch = next_token()
end

-- Returns nil if the shard has all that the client has seen, or else a time by which that was lost.
local function time_of_loss(charter, epoch, token)
  if #charter.history == HISTORY and epoch < sub(charter.history, 1, 16) then
    return nil -- it has been away for too long to tell
  end
  for known, last in string.gmatch(charter.history .. charter.epoch .. ' ' .. shard.token, '(%d+) (%d+)') do
    if known == epoch and token <= last then
      return nil
    elseif known > epoch then
      shard.token = token > shard.token and token or shard.token
      return min(now, tonumber(sub(known, 1, 13)))
    end
  end
  begin_epoch(charter, token)
  return now
end

