package test_test

import (
	"context"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/testserver"
	"github.com/holdfast/holdfast/objectlock"
)

var oddNames = []string{
	"a", "A", "a ", " a", "a{b}c", "{}", "{b}", "a:queue", "ü *", "a\nb", "a b", "a%20b", "a\x00b", "\xff\xfe", "%", "*",
	"#token", "#format", "#", "') redis.call('flushall') --", strings.Repeat("ü", 512),
}

func lockOddNames(e env, f *holdfast.Factory) {
	all, named := e.subscribe(f), e.subscribe(f, oddNames...)
	for _, name := range oddNames {
		m := f.Mutex(name, holdfast.WithOwner(name))
		lease := e.held(m.TryLock(e.ctx))
		wait := e.enqueue(m)
		assert.Equal(e, name, e.status(m).Waiters[0].Owner)
		e.release(lease)
		e.granted(wait)
		for range 3 {
			for _, ev := range []holdfast.Event{receive(e, all), receive(e, named)} {
				assert.Equal(e, []string{name, name}, []string{ev.Name, ev.Owner})
			}
		}
	}
}

func TestEachNameIsItsOwnLock(t *testing.T) {
	each(t, func(e env) { lockOddNames(e, e.open()) })
}

func TestEachNameIsItsOwnLockOnCluster(t *testing.T) {
	t.Parallel()
	testserver.EachProgram(t, func(t *testing.T, p testserver.Program) {
		cluster, err := p.StartCluster(t.Context(), 0, testserver.Config{})
		require.NoError(t, err)
		t.Cleanup(cluster.Stop)
		e := newEnv(t, &testserver.Server{Addr: cluster.Nodes[0].Addr})

		_, err = holdfast.New(e.ctx, e.redis())
		require.ErrorContains(e, err, "Cluster")

		f := e.open(holdfast.WithPrefix("{}app{1}"))
		lockOddNames(e, f)

		// The calls that span shards.
		names := strings.Split("stuvwxyz", "")
		e.release(e.held(f.LockAll(e.ctx, names)))
		for _, name := range names {
			e.held(f.Objects(name).Lock(e.ctx, objectlock.Shared, nil))
		}
		listed, err := f.ListObjects(e.ctx, objectlock.Filter{})
		require.NoError(e, err)
		assert.Len(e, listed, len(names))

		slots := map[int64]bool{}
		for _, node := range cluster.Nodes {
			for _, key := range node.Client.Keys(e.ctx, "*").Val() {
				slots[node.Client.ClusterKeySlot(e.ctx, key).Val()] = true
			}
		}
		assert.Len(e, slots, 64)
	})
}

func TestBadInputIsRefusedAndChangesNothing(t *testing.T) {
	each(t, func(e env) {
		f := e.open()
		long := strings.Repeat("x", 1025)
		lock := func(name string, options ...holdfast.Option) error {
			_, err := f.Mutex(name).Lock(e.ctx, options...)
			return err
		}
		acquire := func(size, permits int) error {
			_, err := f.Semaphore("s", size).Acquire(e.ctx, permits)
			return err
		}
		open := func(option holdfast.FactoryOption) error {
			_, err := holdfast.Open(e.ctx, e.server.URL(), option)
			return err
		}
		_, subscribeErr := f.Subscribe(e.ctx, "m", "")
		_, statusErr := f.Mutex("").Status(e.ctx)
		var watchErr error
		for _, watchErr = range f.Mutex(long).WatchStatus(e.ctx) {
			require.Error(e, watchErr)
		}
		lease := e.held(f.Mutex("held").Lock(e.ctx))

		for i, c := range []struct {
			err  error
			want string
		}{
			{lock(""), "name is empty"},
			{statusErr, "name is empty"},
			{subscribeErr, "name is empty"},
			{f.Mutex("").Reset(e.ctx), "name is empty"},
			{f.Mutex("").Observe(e.ctx), "name is empty"},
			{f.Mutex("").Release(e.ctx, "junk"), "name is empty"},
			{lock(long), "1025 bytes, over the limit of 1024"},
			{watchErr, "1025 bytes, over the limit of 1024"},
			{lock("m", holdfast.WithOwner(long)), "the owner"},
			{lock("m", holdfast.WithTTL(0)), "TTL of 0s is too short"},
			{lock("m", holdfast.WithTTL(15)), "TTL of 15ns is too short to honour; the least is 100ms"},
			{lock("m", holdfast.WithFixedTTL(-time.Second)), "TTL of -1s is too short"},
			{lock("m", holdfast.WithTTL(math.MaxInt64)), "over the limit of 8760h"},
			{lock("m", holdfast.WithWait(-1)), "wait of -1ns is negative"},
			{lock("m", holdfast.WithMaxHold(-1)), "max hold of -1ns is negative"},
			{acquire(0, 1), "the size is 0, but must be at least 1"},
			{acquire(3, 0), "the permit count is 0"},
			{acquire(3, -1), "the permit count is -1"},
			{acquire(3, 4), `4 permits are more than the size of "s", which is 3`},
			{f.Semaphore("s", 3).Resize(e.ctx, 0), "the new size is 0"},
			{f.Mutex("m").Do(e.ctx, nil), "nil"},
			{lease.Extend(e.ctx, 0), "cannot extend a lease by 0s"},
			{f.Mutex("held").Extend(e.ctx, lease.ID(), -time.Second), "cannot extend a lease by -1s"},
			{lease.Extend(e.ctx, 8760*time.Hour), "over the limit of 8760h"},
			{open(holdfast.WithPrefix("")), "prefix is empty"},
			{open(holdfast.WithTTL(time.Millisecond)), "too short"},
		} {
			assert.ErrorContains(e, c.err, c.want, "case %d", i)
		}
		e.release(lease)
		assert.Empty(e, e.traces())
	})
}

func TestValuesAtTheLimitsWork(t *testing.T) {
	each(t, func(e env) {
		const size = min(1e15, math.MaxInt)
		s := e.open().Semaphore("s", size, holdfast.WithTTL(8760*time.Hour), holdfast.WithMaxHold(math.MaxInt64), holdfast.WithWait(math.MaxInt64))
		lease := e.held(s.Acquire(e.ctx, size-1))
		wait := e.enqueuePermits(s, size)
		assert.Equal(e, 1, e.status(s).Available)
		e.release(lease)
		e.release(e.granted(wait))
	})
}

func TestEndedContextTakesNothing(t *testing.T) {
	each(t, func(e env) {
		ctx, cancel := context.WithCancel(e.ctx)
		f := e.use(holdfast.Open(ctx, e.server.URL()))
		cancel()
		_, err := f.Mutex("m").TryLock(ctx)
		require.ErrorIs(e, err, context.Canceled)
		e.held(f.Mutex("m").TryLock(e.ctx))
	})
}

func TestUnreachableServerIsNamed(t *testing.T) {
	each(t, func(e env) {
		p := e.proxy()
		p.Set(testserver.Silent)
		rdb := redis.NewClient(&redis.Options{Addr: p.Addr})
		defer rdb.Close()
		ctx, cancel := context.WithTimeout(e.ctx, ttl/3)
		defer cancel()
		start := time.Now()
		_, err := holdfast.New(ctx, rdb)
		require.ErrorIs(e, err, context.DeadlineExceeded)
		assert.Less(e, time.Since(start), ttl+slack)

		e.server.Stop()
		_, err = holdfast.Open(e.ctx, "redis://:secret@"+e.server.Addr)
		require.ErrorIs(e, err, holdfast.ErrUnavailable)
		require.ErrorContains(e, err, e.server.Addr)
		assert.NotContains(e, err.Error(), "secret")
	})
}

func TestUnsafeClientsAreRefused(t *testing.T) {
	each(t, func(e env) {
		ring := redis.NewRing(&redis.RingOptions{Addrs: map[string]string{"a": e.server.Addr}})
		defer ring.Close()
		for want, rdb := range map[string]redis.UniversalClient{"Ring": ring, "client is nil": nil, "is nil": (*redis.Client)(nil)} {
			_, err := holdfast.New(e.ctx, rdb)
			assert.ErrorContains(e, err, want)
		}
	})
}

func TestBadFactoryOptionsAreRefused(t *testing.T) {
	each(t, func(e env) {
		for want, option := range map[string]holdfast.FactoryOption{
			"-1 replica acknowledgements": holdfast.WithReplicaAcks(-1), "failover time is 0s": holdfast.WithFailoverTime(0),
		} {
			_, err := holdfast.Open(e.ctx, e.server.URL(), option)
			assert.ErrorContains(e, err, want)
		}
	})
}

func TestShardOfAnotherLayoutIsRefused(t *testing.T) {
	each(t, func(e env) {
		require.NoError(e, e.redis().HSet(e.ctx, "holdfast:{0}:state", "#format", "1/64").Err())
		_, err := holdfast.Open(e.ctx, e.server.URL())
		require.ErrorContains(e, err, "shard count 1/64, but this client uses 1/1")

		require.NoError(e, e.redis().Set(e.ctx, "taken:{0}:index", "by something else", 0).Err())
		_, err = holdfast.Open(e.ctx, e.server.URL(), holdfast.WithPrefix("taken"))
		assert.ErrorContains(e, err, "WRONGTYPE")
	})
}

func TestWronglyConfiguredServerIsRefused(t *testing.T) {
	t.Parallel()
	testserver.EachReal(t, inEnv(func(e env) {
		rdb := e.redis()
		refused := func(credentials, want string) {
			e.Helper()
			_, err := holdfast.Open(e.ctx, "redis://"+credentials+e.server.Addr)
			require.ErrorContains(e, err, want)
			assert.NotContains(e, err.Error(), "secret")
			assert.Empty(e, rdb.Keys(e.ctx, "*").Val())
		}
		for _, policy := range []string{"volatile-lru", "allkeys-random"} {
			require.NoError(e, rdb.ConfigSet(e.ctx, "maxmemory-policy", policy).Err())
			refused("", "maxmemory-policy "+policy)
		}
		require.NoError(e, rdb.ConfigSet(e.ctx, "maxmemory-policy", "noeviction").Err())

		for user, rules := range map[string][]string{"mute": {"+@all"}, "limited": {"&*", "+@all", "-zrem"}} {
			require.NoError(e, rdb.ACLSetUser(e.ctx, user, append(rules, "on", ">secret", "~*")...).Err())
		}
		refused("mute:secret@", "channel")
		refused("limited:secret@", " run th") // Redis 7 does not say which command
		refused("limited:wrong-secret@", "WRONGPASS")

		primary := testserver.Use(e.T)(testserver.Installed()[0].Start())
		host, port, _ := strings.Cut(primary.Addr, ":")
		require.NoError(e, rdb.Do(e.ctx, "replicaof", host, port).Err())
		refused("", "replica")
	}))
}

func TestLeastPrivilegedUserWorks(t *testing.T) {
	t.Parallel()
	testserver.EachReal(t, inEnv(func(e env) {
		rules := strings.Fields(`on >p@ss/word ~holdfast:* &holdfast:* +eval +evalsha +subscribe +publish +ping +time
			+hget +hmget +hset +hdel +hscan +zadd +zrem +zrange +zrangebylex +zlexcount`)
		require.NoError(e, e.redis().ACLSetUser(e.ctx, "app", rules...).Err())
		lockOddNames(e, e.use(holdfast.Open(e.ctx, fmt.Sprintf(" redis://app:p%%40ss%%2Fword@%s\n", e.server.Addr))))
	}))
}

func TestFullServerIsAnOutageOnlyForNewLocks(t *testing.T) {
	t.Parallel()
	testserver.EachReal(t, inEnv(func(e env) {
		f, rdb := e.open(holdfast.WithTTL(ttl)), e.redis()
		e.subscribe(f, "watched")
		plain, watched := e.held(f.Mutex("plain").Lock(e.ctx)), e.held(f.Mutex("watched").Lock(e.ctx))
		require.NoError(e, rdb.ConfigSet(e.ctx, "maxmemory", "1").Err())
		refused := 0
		for range 4 { // more often than there are slots
			lease, err := f.Mutex("new").TryLock(e.ctx)
			if err == nil { // its batch had other work, such as a sweep, which a full server lets through
				e.release(lease)
				continue
			}
			require.ErrorIs(e, err, holdfast.ErrUnavailable)
			require.ErrorContains(e, err, "OOM")
			refused++
		}
		assert.GreaterOrEqual(e, refused, 2)
		e.release(watched)
		assert.Equal(e, 1, e.status(f.Mutex("plain")).Holding)
		e.release(plain)

		wait := e.start(func() (*holdfast.Lease, error) { return f.Mutex("new").Lock(e.ctx) })
		time.Sleep(ttl)
		require.NoError(e, rdb.ConfigSet(e.ctx, "maxmemory", "0").Err())
		e.granted(wait)
	}))
}
