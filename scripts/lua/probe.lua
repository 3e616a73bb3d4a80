-- A script of its own, run at start-up. It tries each command that the engine
-- uses, to no effect, so that a missing permission or a key of another type
-- cannot stop a later batch halfway.
--
-- KEYS    state, due, index
-- ARGV    the client's channel
-- Result  the server's time, in seconds

redis.call('HGET', KEYS[1], '#')
redis.call('HMGET', KEYS[1], '#')
redis.call('HSCAN', KEYS[1], '0', 'COUNT', '1')
redis.call('HDEL', KEYS[1], '#')
redis.call('ZRANGE', KEYS[2], '0', '0')
redis.call('ZREM', KEYS[2], '#')
redis.call('ZADD', KEYS[3], 'XX', '0', '#')
redis.call('ZRANGEBYLEX', KEYS[3], '(!', '(!')
redis.call('ZLEXCOUNT', KEYS[3], '(!', '(!')
redis.call('PUBLISH', ARGV[1], '')
redis.call('HSET', KEYS[1], '#', '')
redis.call('HDEL', KEYS[1], '#')
return redis.call('TIME')[1]
