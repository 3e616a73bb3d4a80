package test_test

import (
	"context"
	"net"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/testserver"
	"github.com/holdfast/holdfast/objectlock"
)

// pair is a primary and one replica, with a link between them that a test can hold up.
type pair struct {
	env
	*testserver.Group
	primary, replica *testserver.Node

	link    *testserver.Proxy
	stalled atomic.Bool  // nothing reaches the replica
	delay   atomic.Int64 // of each acknowledgement
}

func eachPair(t *testing.T, test func(*pair)) {
	t.Parallel()
	testserver.EachProgram(t, func(t *testing.T, program testserver.Program) {
		p := new(pair)
		up := func(*testserver.Link, []byte) bool {
			time.Sleep(time.Duration(p.delay.Load()))
			return true
		}
		down := func(*testserver.Link, []byte) bool {
			for p.stalled.Load() && t.Context().Err() == nil {
				time.Sleep(5 * time.Millisecond)
			}
			return true
		}
		var err error
		p.Group, err = program.StartGroup(t.Context(), 1, testserver.Config{AOF: true, Via: func(addr string) string {
			p.link = testserver.NewProxy(t, addr, up, down)
			return p.link.Addr
		}})
		require.NoError(t, err)
		t.Cleanup(p.Stop)
		p.primary, p.replica = p.Nodes[0], p.Nodes[1]
		p.env = newEnv(t, &testserver.Server{Addr: p.primary.Addr})
		test(p)
	})
}

// follow returns a factory that reaches whichever node is the primary, as through a name that is moved.
func (p *pair) follow(options ...holdfast.FactoryOption) *holdfast.Factory {
	rdb := redis.NewClient(&redis.Options{Dialer: func(ctx context.Context, network, _ string) (net.Conn, error) {
		node := p.primary
		if !node.Running() {
			node = p.replica
		}
		return new(net.Dialer).DialContext(ctx, network, node.Addr)
	}})
	p.Cleanup(func() { _ = rdb.Close() })
	return p.use(holdfast.New(p.ctx, rdb, options...))
}

func (p *pair) failOver() {
	p.link.Set(testserver.Refusing)
	require.NoError(p, p.replica.Client.Do(p.ctx, "replicaof", "no", "one").Err())
	p.primary.Kill()
}

func (e env) unreplicated(err error) {
	e.Helper()
	require.ErrorIs(e, err, holdfast.ErrUnavailable)
	require.ErrorContains(e, err, "replicas")
}

func failed(_ *holdfast.Lease, err error) error { return err }

func TestNoChangeCountsUntilTheReplicaHasIt(t *testing.T) {
	eachPair(t, func(p *pair) {
		f := p.open(holdfast.WithFailoverTime(time.Hour), holdfast.WithTTL(time.Minute))
		m, objects := f.Mutex("m"), f.Objects("o")
		holder, renewed := p.held(m.Lock(p.ctx)), p.held(f.Mutex("renewed").Lock(p.ctx, holdfast.WithTTL(closure)))
		edit := p.held(objects.Lock(p.ctx, objectlock.Optimistic, nil, holdfast.WithFixedTTL(time.Minute)))
		long := p.held(f.Mutex("long").Lock(p.ctx, holdfast.WithFixedTTL(time.Hour)))
		handedOver := p.enqueue(m)

		p.stalled.Store(true)
		stalled := time.Now()
		p.release(holder)
		fresh := p.start(func() (*holdfast.Lease, error) { return f.Mutex("fresh").Lock(p.ctx) })
		var calls []<-chan error
		for _, call := range []func() error{
			func() error { return failed(f.Mutex("tried").TryLock(p.ctx)) },
			func() error { return failed(f.Mutex("given up").Lock(p.ctx, holdfast.WithWait(2*closure))) },
			func() error { return failed(objects.Promote(p.ctx, edit.ID())) },
			func() error { return long.Release(p.ctx) },
			func() error { return edit.Extend(p.ctx, time.Second) },
			func() error { return f.Semaphore("s", 1).Resize(p.ctx, 2) },
		} {
			calls = append(calls, background(call))
		}
		assert.Less(p, p.lost(renewed).Sub(stalled), closure+slack)
		for _, call := range calls {
			p.unreplicated(receive(p.env, call))
		}
		assert.Equal(p, 1, p.status(m).Holding, "status still works")
		require.Empty(p, handedOver)
		require.Empty(p, fresh)

		p.stalled.Store(false)
		p.granted(handedOver)
		p.granted(fresh)
		p.held(f.Mutex("tried").TryLock(p.ctx))
	})
}

func TestLeaseAndQueueSurviveAFailover(t *testing.T) {
	eachPair(t, func(p *pair) {
		m, other := p.follow().Mutex("m"), p.follow().Mutex("m")
		holder := p.held(m.Lock(p.ctx))
		wait := p.enqueue(other)
		require.NoError(p, holder.Extend(p.ctx, time.Second)) // now the replica has the waiter too
		p.failOver()

		p.until("the new primary answers", func() bool { return holder.Extend(p.ctx, time.Second) == nil })
		require.ErrorIs(p, failed(other.TryLock(p.ctx)), holdfast.ErrBusy)
		released := time.Now()
		p.release(holder)
		assert.Greater(p, p.granted(wait).Token(), holder.Token())
		assert.Less(p, time.Since(released), closure, "there is neither a pause nor a closure")
	})
}

func TestPromotionOfAStaleReplicaShowsAfterOthersHaveUsedIt(t *testing.T) {
	eachPair(t, func(p *pair) {
		cut := p.proxy()
		holder := cut.open(holdfast.WithReplicaAcks(0), holdfast.WithTTL(2*closure)).Mutex("m")
		witness := p.follow(holdfast.WithReplicaAcks(0)).Mutex("m")
		require.NoError(p, p.AwaitHealthy(p.ctx))
		p.link.Set(testserver.Refusing)
		lease := p.held(holder.TryLock(p.ctx))
		p.status(witness)
		p.failOver()

		newcomer := p.follow(holdfast.WithTTL(ttl)).Mutex("other")
		later := p.held(newcomer.TryLock(p.ctx))
		require.Greater(p, later.Token(), lease.Token())
		next := p.held(witness.Lock(p.ctx, holdfast.WithTTL(ttl)))
		require.Error(p, lease.Context().Err())
		p.release(next)
		p.release(later)
	})
}

func TestLocksGoOnWithoutAReplicaAfterAPause(t *testing.T) {
	for name, lose := range map[string]func(*pair){
		"gone":   func(p *pair) { p.link.Set(testserver.Refusing) },
		"silent": func(p *pair) { p.stalled.Store(true) },
		"slow":   func(p *pair) { p.delay.Store(int64(1500 * time.Millisecond)) },
	} {
		t.Run(name, func(t *testing.T) {
			eachPair(t, func(p *pair) {
				m := p.open(holdfast.WithFailoverTime(closure)).Mutex("m")
				lose(p)
				began := time.Now()
				p.release(p.held(m.Lock(p.ctx)))
				assert.WithinRange(p, time.Now(), began.Add(closure), began.Add(4*closure))
				for range 10 {
					p.release(p.held(m.TryLock(p.ctx)))
					time.Sleep(ttl / 3)
				}
			})
		})
	}
}

func TestPauseIsSharedByShortLivedClientsAndAReturningReplicaCountsAgain(t *testing.T) {
	eachPair(t, func(p *pair) {
		try := func() error {
			f := p.open(holdfast.WithFailoverTime(2 * closure))
			defer f.Close()
			lease, err := f.Mutex("m").TryLock(p.ctx)
			if err == nil {
				p.release(lease)
			}
			return err
		}
		require.NoError(p, try())
		p.replica.Kill()
		require.NoError(p, p.primary.Restart(), "it may have been replaced while it was down")
		p.unreplicated(try())
		p.until("a try succeeds", func() bool { return try() == nil })

		require.NoError(p, p.replica.Restart())
		p.until("the replica acknowledges writes", func() bool {
			return try() == nil && regexp.MustCompile("online,offset=[1-9]").MatchString(p.primary.Info(p.ctx, "slave0"))
		})
		require.NoError(p, try())
		p.stalled.Store(true)
		p.unreplicated(try())
	})
}

func TestEachShortageOfReplicasHasItsOwnPause(t *testing.T) {
	const pause = 2 * closure
	try := func(e env) error {
		f := e.open(holdfast.WithFailoverTime(pause))
		defer f.Close()
		return failed(f.Mutex("m").TryLock(e.ctx, holdfast.WithFixedTTL(ttl)))
	}
	t.Run("after one that ended unseen", func(t *testing.T) {
		eachPair(t, func(p *pair) {
			require.NoError(p, try(p.env))
			p.stalled.Store(true)
			p.unreplicated(try(p.env))
			p.stalled.Store(false)
			time.Sleep(pause + time.Second)
			p.link.Set(testserver.Refusing)
			p.unreplicated(try(p.env))
		})
	})
	t.Run("but one that has lasted unseen counts", func(t *testing.T) {
		eachPair(t, func(p *pair) {
			require.NoError(p, try(p.env))
			p.replica.Kill()
			p.unreplicated(try(p.env))
			time.Sleep(pause + time.Second)
			require.NoError(p, try(p.env))
		})
	})
	t.Run("during another", func(t *testing.T) {
		t.Parallel()
		testserver.EachProgram(t, func(t *testing.T, p testserver.Program) {
			g, err := p.StartGroup(t.Context(), 2, testserver.Config{})
			require.NoError(t, err)
			t.Cleanup(g.Stop)
			e := newEnv(t, &testserver.Server{Addr: g.Nodes[0].Addr})
			m := e.open(holdfast.WithFailoverTime(pause)).Mutex("m")
			g.Nodes[1].Kill()
			wait := e.start(func() (*holdfast.Lease, error) { return m.Lock(e.ctx) })
			time.Sleep(pause / 2)
			g.Nodes[2].Kill()
			second := time.Now()
			e.granted(wait)
			assert.Greater(e, time.Since(second), pause)
		})
	})
}

func TestOperatorCanEndThePauseAndAnIdleShardCountsAReplicaThatReturns(t *testing.T) {
	eachPair(t, func(p *pair) {
		f := p.open(holdfast.WithFailoverTime(time.Hour))
		p.replica.Kill()
		p.unreplicated(failed(f.Mutex("m").TryLock(p.ctx)))
		require.NoError(p, f.AcceptTopology(p.ctx))
		p.release(p.held(f.Mutex("m").TryLock(p.ctx)))

		require.NoError(p, p.replica.Restart())
		rdb := p.redis()
		p.until("a patrol has counted it", func() bool { return strings.Contains(rdb.HGet(p.ctx, shardKeys[0], "#charter").Val(), `"replicas":1`) })
		p.replica.Kill()
		p.unreplicated(failed(f.Mutex("m").TryLock(p.ctx)))
	})
}

func TestUserWhoCannotFollowReplicasIsRefused(t *testing.T) {
	eachPair(t, func(p *pair) {
		for denied, want := range map[string]string{"info": "give the user +info", "wait": "'wait'"} {
			require.NoError(p, p.redis().ACLSetUser(p.ctx, denied, strings.Fields("on >secret ~* &* +@all -"+denied)...).Err())
			url := "redis://" + denied + ":secret@" + p.primary.Addr
			_, err := holdfast.Open(p.ctx, url)
			require.ErrorContains(p, err, want)
			p.release(p.held(p.use(holdfast.Open(p.ctx, url, holdfast.WithReplicaAcks(0))).Mutex("m").Lock(p.ctx)))
		}
	})
}
