package test_test

import (
	"context"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/testserver"
	"github.com/holdfast/holdfast/objectlock"
)

var shardKeys = []string{"holdfast:{0}:state", "holdfast:{0}:due", "holdfast:{0}:index"}

func (e env) flushAll() { require.NoError(e, e.redis().FlushAll(e.ctx).Err()) }

// snapshot returns a function that puts the locks back as they are now, as an old backup
// would. It spares the given fields; without the shard's own, nobody can tell.
func (e env) snapshot(spared ...string) (restore func()) {
	rdb := e.redis()
	state := rdb.HGetAll(e.ctx, shardKeys[0]).Val()
	due, index := rdb.ZRangeWithScores(e.ctx, shardKeys[1], 0, -1).Val(), rdb.ZRangeWithScores(e.ctx, shardKeys[2], 0, -1).Val()
	return func() {
		// Again if a renewal comes between our reading and our writing.
		e.until("the snapshot is restored", func() bool {
			return rdb.Watch(e.ctx, func(tx *redis.Tx) error {
				for _, field := range spared {
					state[field] = tx.HGet(e.ctx, shardKeys[0], field).Val()
				}
				_, err := tx.TxPipelined(e.ctx, func(tx redis.Pipeliner) error {
					tx.Del(e.ctx, shardKeys...)
					tx.HSet(e.ctx, shardKeys[0], state)
					tx.ZAdd(e.ctx, shardKeys[1], due...)
					tx.ZAdd(e.ctx, shardKeys[2], index...)
					return nil
				})
				return err
			}, shardKeys[0]) == nil
		})
	}
}

// recovering takes the result of a try on a shard that a loss has closed.
func (e env) recovering(_ *holdfast.Lease, err error) {
	e.Helper()
	require.ErrorIs(e, err, holdfast.ErrUnavailable)
	require.ErrorContains(e, err, "lost data")
}

// closure is long enough to look at a closed shard on a busy machine.
const closure = 3 * time.Second

func TestNothingIsGrantedAfterALossUntilCutOffHoldersHaveStopped(t *testing.T) {
	each(t, func(e env) {
		p, f := e.proxy(), e.open(holdfast.WithTTL(ttl))
		holder := e.held(p.open().Mutex("m").Lock(e.ctx, holdfast.WithTTL(closure)))
		m, s, rw, objects := f.Mutex("m"), f.Semaphore("s", 2), f.RWMutex("rw"), f.Objects("o")
		e.status(m) // which tells f of the holder's TTL
		p.Set(testserver.Silent)
		e.flushAll()

		e.recovering(m.TryLock(e.ctx))
		e.recovering(s.TryAcquire(e.ctx, 1))
		e.recovering(rw.TryRLock(e.ctx))
		e.recovering(objects.TryLock(e.ctx, objectlock.Shared, []string{"1"}))
		e.recovering(e.open().Mutex("of a newcomer").TryLock(e.ctx))
		e.recovering(m.Lock(e.ctx, holdfast.WithWait(ttl/4)))

		low, high, observer := e.enqueue(m), e.enqueue(m, holdfast.WithPriority(holdfast.High)), e.observe(f.Mutex("idle"))
		e.recovering(nil, objects.Object("2").Observe(e.ctx, holdfast.WithWait(ttl/4)))
		waits := []<-chan outcome{
			high,
			e.enqueuePermits(s, 2),
			e.start(func() (*holdfast.Lease, error) { return rw.RLock(e.ctx) }),
			e.start(func() (*holdfast.Lease, error) { return objects.Lock(e.ctx, objectlock.Shared, []string{"1"}) }),
			e.start(func() (*holdfast.Lease, error) {
				return objects.Lock(e.ctx, objectlock.Shared, []string{objectlock.Any})
			}),
			e.start(func() (*holdfast.Lease, error) { return f.LockAll(e.ctx, []string{"a", "b"}) }),
		}
		stopped := e.lost(holder)
		for _, wait := range waits {
			o := receive(e, wait)
			lease := e.held(o.lease, o.err)
			assert.WithinRange(e, o.at, stopped.Add(-slack), stopped.Add(closure+slack))
			assert.Greater(e, lease.Token(), holder.Token())
			if wait == high {
				assert.Empty(e, low)
			}
			e.release(lease)
		}
		e.release(e.granted(low))
		require.NoError(e, receive(e, observer))
		e.untilClean()
	})
}

func TestLossEndsLeasesAndRequeuesWaitersAndWatchers(t *testing.T) {
	losses := map[string][]string{"all keys": shardKeys, "state": shardKeys[:1], "due": shardKeys[1:2], "index": shardKeys[2:]}
	for name, keys := range losses {
		t.Run(name, func(t *testing.T) {
			each(t, func(e env) {
				f := e.open(holdfast.WithTTL(ttl))
				m := f.Mutex("m")
				lease := e.held(m.Lock(e.ctx))
				wait, events := e.enqueue(m), e.subscribe(f, "m")
				deleted := time.Now()
				require.NoError(e, e.redis().Del(e.ctx, keys...).Err())
				e.lost(lease)
				require.ErrorContains(e, context.Cause(lease.Context()), "Redis has lost data")

				o := receive(e, wait)
				next := e.held(o.lease, o.err)
				assert.Greater(e, o.at.Sub(deleted), ttl-ttl/10)
				assert.Greater(e, next.Token(), lease.Token())
				assert.Equal(e, holdfast.Gap, receive(e, events).Kind)
				e.release(next)
				e.until("events flow again", func() bool { return receive(e, events).Kind == holdfast.MutexUnlocked })
			})
		})
	}
}

func TestShardThatHasLostOneKeyIsClosedToNewcomersToo(t *testing.T) {
	each(t, func(e env) {
		for _, key := range shardKeys {
			holder := e.open()
			e.held(holder.Mutex("m").Lock(e.ctx, holdfast.WithFixedTTL(time.Minute))).Detach()
			require.NoError(e, holder.Close())
			require.NoError(e, e.redis().Del(e.ctx, key).Err())
			newcomer := e.open()
			e.recovering(newcomer.Mutex("m").TryLock(e.ctx))
			require.NoError(e, newcomer.Close())
			e.flushAll()
		}
	})
}

func TestNoLossIsSeenWhereThereIsNone(t *testing.T) {
	t.Parallel()
	testserver.EachProgram(t, func(t *testing.T, p testserver.Program) {
		node, err := p.StartNode(testserver.Config{AOF: true, Settings: []string{"user blind on >secret ~* &* +@all -info"}})
		require.NoError(t, err)
		t.Cleanup(node.Stop)
		e := newEnv(t, &testserver.Server{Addr: node.Addr})
		cut := e.proxy()
		away := cut.open().Mutex("m")
		e.release(e.held(away.Lock(e.ctx)))
		cut.Set(testserver.Refusing)
		for range 10 { // more than the shard remembers
			require.NoError(e, node.Restart())
			require.NoError(e, e.open().Close())
		}
		cut.Set(testserver.Passing)
		lease := e.held(away.Lock(e.ctx, holdfast.WithWait(closure)))

		events := e.subscribe(e.open(), "m")
		for range 10 { // a user who cannot tell which server this is does not make it another
			require.NoError(e, e.use(holdfast.Open(e.ctx, "redis://blind:secret@"+node.Addr)).Close())
			require.NoError(e, e.open().Close())
		}
		time.Sleep(2 * ttl) // for the watcher's renewal
		e.release(lease)
		assert.Equal(e, holdfast.MutexUnlocked, receive(e, events).Kind)
	})
}

func TestLossOfAnExtensionAloneShows(t *testing.T) {
	each(t, func(e env) {
		objects := e.open().Objects("o")
		lease := e.held(objects.Lock(e.ctx, objectlock.Optimistic, nil, holdfast.WithFixedTTL(time.Minute)))
		lease.Detach()
		restore := e.snapshot()
		require.NoError(e, objects.Extend(e.ctx, lease.ID(), time.Hour))
		restore()
		e.recovering(objects.Resume(e.ctx, lease.ID()))
		e.recovering(objects.Promote(e.ctx, lease.ID()))
	})
}

func TestClientThatHearsOfALossLateClosesNothing(t *testing.T) {
	each(t, func(e env) {
		idle, busy := e.open(holdfast.WithTTL(ttl)).Mutex("m"), e.open(holdfast.WithTTL(ttl)).Mutex("m")
		e.release(e.held(idle.Lock(e.ctx)))
		e.flushAll()
		lease := e.held(busy.Lock(e.ctx))
		time.Sleep(ttl)
		e.release(lease)
		e.release(e.held(idle.TryLock(e.ctx)))
	})
}

func TestLongTTLsCloseAShardOnlyForAWhile(t *testing.T) {
	each(t, func(e env) {
		for _, c := range []struct {
			option holdfast.Option
			want   string
		}{{holdfast.WithFixedTTL(time.Hour), `for (6|[345]\.?\d*)s more`}, {holdfast.WithTTL(time.Hour), `for (1m0|5\d\.?\d*)s more`}} {
			m := e.open().Mutex("m", c.option)
			e.release(e.held(m.Lock(e.ctx)))
			e.flushAll()
			_, err := m.Lock(e.ctx, holdfast.WithWait(ttl))
			assert.Regexp(e, c.want, err)
			e.flushAll()
		}
	})
}

func TestTokensGrowThroughALossWhenTheClockGoesBack(t *testing.T) {
	t.Parallel()
	server := miniredis.RunT(t)
	e := newEnv(t, &testserver.Server{Addr: server.Addr()})
	m := e.open().Mutex("m", holdfast.WithTTL(ttl))
	before := e.held(m.Lock(e.ctx))
	e.release(before)

	past := time.Now().Add(-time.Hour)
	server.SetTime(past)
	server.FlushAll()
	e.recovering(m.TryLock(e.ctx))
	server.SetTime(past.Add(ttl))
	assert.Greater(e, e.held(e.open().Mutex("m").TryLock(e.ctx)).Token(), before.Token())
}

func TestRestartCostsLeasesOnlyIfItLosesData(t *testing.T) {
	t.Parallel()
	testserver.EachProgram(t, func(t *testing.T, p testserver.Program) {
		node, err := p.StartNode(testserver.Config{AOF: true})
		require.NoError(t, err)
		t.Cleanup(node.Stop)
		e := newEnv(t, &testserver.Server{Addr: node.Addr})
		f := e.open(holdfast.WithTTL(2 * closure))
		lease := e.held(f.Mutex("m").Lock(e.ctx))

		require.NoError(e, node.Restart())
		e.release(e.held(f.Mutex("other").Lock(e.ctx, holdfast.WithWait(closure))))
		require.NoError(e, lease.Extend(e.ctx, time.Millisecond))

		require.NoError(e, node.RestartEmpty())
		restarted := time.Now()
		assert.Less(e, e.lost(lease).Sub(restarted), closure, "it hears at once, long before its deadline")
		e.recovering(f.Mutex("m").TryLock(e.ctx))
	})
}

func TestHolderNoticesThatItsGrantWasRolledBack(t *testing.T) {
	for name, grantedAgain := range map[string]bool{"back in the queue": false, "granted again": true} {
		t.Run(name, func(t *testing.T) {
			each(t, func(e env) {
				m := e.open().Mutex("m")
				first := e.held(m.Lock(e.ctx))
				wait := e.enqueue(e.open().Mutex("m"), holdfast.WithTTL(3*time.Second))
				restore := e.snapshot("#token", "#charter", "#terms")
				e.release(first)
				second := e.granted(wait)

				restore()
				if grantedAgain {
					require.NoError(e, m.Release(e.ctx, first.ID()))
				}
				e.lost(second)
			})
		})
	}
}

func TestOldGrantNoticeDoesNotVouchForANewPlace(t *testing.T) {
	each(t, func(e env) {
		p := e.proxy()
		m, other := p.borrow().Mutex("m"), e.open().Mutex("m")
		holder := e.held(other.Lock(e.ctx, holdfast.WithOwner("holder")))
		restore, trap := e.snapshot("#token", "#charter", "#terms"), p.trap("take")
		wait := e.start(func() (*holdfast.Lease, error) { return m.Lock(e.ctx) })
		request := receive(e, trap)
		request.deliver()
		e.release(holder)
		time.Sleep(ttl / 3) // the notice of the grant arrives

		restore()
		request.answer(request.deliver()) // the take runs anew, and is queued
		time.Sleep(ttl)
		require.Empty(e, wait)
		require.NoError(e, other.Release(e.ctx, holder.ID()))
		lease := e.granted(wait)
		assert.Equal(e, lease.Token(), e.status(m).Holders[0].Token)
	})
}
