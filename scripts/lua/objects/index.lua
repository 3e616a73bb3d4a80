-- Object locks. All of one name are tickets in one lock, whose rule is in this
-- directory. An object's request ends in four more words:
--
--   claim     #, then mode identity urgency key, all digits and without spaces
--   argument  and note, which only clients read
--   link      a waiter's: the id of the ticket that it waits for; a holder's: the
--             clients that have resumed it, with commas between; otherwise -
--
-- The modes 0 to 3 are X, E, S and O. The identity is a digest of an owner that may
-- re-enter, and the key is a count and a digest for each field. Zeros stand for
-- no such owner, and for any field. Lua compares text by the server's locale, which
-- is why only digits will do. These sections of INDEX take the place of H, Q and O:
--
--   A  holders: key mode identity          I  holders: identity key
--   B  waiters: key mode order identity    J  waiters: identity
--   N  observers: key                      L  waiters: link rank
--   V  as B, those with a wildcard         U  chores; see chores.lua
--
-- A waiter with a greater order comes earlier. The lock numbered 0 lists, in
-- section T, the names that have object locks.

local X, E, S, O = '0', '1', '2', '3'
local WIDTH, ORDER = 26, 36 -- of a digest, and of an order
local ZEROS = '00000000000000000000000000'
local UNLINKED = '00000000-0000-0000-0000-000000000000'
local CLOSURE = '00000000-0000-0000-0000-000000000001' -- what waiters wait for while the shard is closed
local NAMES = '0000000000000000T'

local stirred = {} -- the keys whose members this batch has changed

-- Returns the key, mode and identity of the claim that begins at the given place. A listing may have no key.
local function read_claim(text, at)
  local fields = digits[sub(text, at + 48, at + 49)]
  return fields and sub(text, at + 48, at + 49 + WIDTH * fields) or '', sub(text, at + 1, at + 1), sub(text, at + 2, at + 27)
end

-- Reads a request with such a claim. It also has the fields of common, its first words.
function objects.decode(text, at, common)
  local key, mode, identity = read_claim(text, at)
  common.__index = common
  return setmetatable({
    text = text, key = key, mode = mode, identity = identity, urgency = at + 28,
    link = sub(text, -2) == ' -' and '-' or match(text, '^%d+ [^ ]+ [^ ]+ ([^ ]+)', at + 1),
  }, common)
end

-- Returns a request's argument and note.
function objects.labels(request)
  return match(request.text, '^%d+ ([^ ]+) ([^ ]+)', request.urgency)
end

-- A request that has no stamp yet comes after all of its priority.
local function order_of(request, stamp)
  return sub(request.text, request.urgency, request.urgency + 19) .. format('%016d', stamp and 9e15 - stamp or 0)
end

local function holder_members(number, id, key, mode, identity)
  stirred[key] = true
  return number .. 'A' .. key .. mode .. identity .. id, identity ~= ZEROS and number .. 'I' .. identity .. key .. id
end

function objects.members(lock, ticket, by_deadline)
  local number, id, request = lock.number, ticket.id, ticket.request
  local key, identity = request.key, request.identity
  if ticket.role == 'H' then
    return by_deadline, holder_members(number, id, key, request.mode, identity)
  end
  stirred[key] = true
  if ticket.role == 'O' then
    return by_deadline, number .. 'N' .. key .. id
  end
  local place = key .. request.mode .. order_of(request, ticket.stamp) .. identity .. id
  return by_deadline, number .. 'B' .. place, number .. 'L' .. request.link .. request.priority .. ticket.stamp .. id,
    identity ~= ZEROS and number .. 'J' .. identity .. id, request.permits > 0 and number .. 'V' .. place
end

-- Returns the request with another link, and perhaps another mode.
local function linked(request, link, mode)
  local head, tail = match(request.text, '^(.*#)%d(%d+ %S+ %S+ )%S+$')
  return decode_request(head .. (mode or request.mode) .. tail .. link)
end

local function relink(lock, ticket, link, mode, stamp)
  index(false, members(lock, ticket))
  ticket.request, ticket.stamp, ticket.record = linked(ticket.request, link, mode), stamp or ticket.stamp, nil
  file(lock, ticket)
end

-- Keeps the list of names, as a lock gets its first holder or loses its last.
function objects.enrol(lock, exists)
  index(exists, NAMES .. lock.field)
end

