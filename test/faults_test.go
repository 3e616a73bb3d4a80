package test_test

import (
	"context"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/testserver"
)

// faulty runs test with a factory behind a proxy: on its own connection, and on a borrowed one.
func faulty(t *testing.T, test func(e env, p *proxy, f *holdfast.Factory)) {
	t.Parallel()
	for name, connect := range map[string]func(*proxy, ...holdfast.FactoryOption) *holdfast.Factory{
		"own": (*proxy).open, "borrowed": (*proxy).borrow,
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(e env) {
				p := e.proxy()
				f := connect(p)
				e.status(f.Mutex("warm")) // after which a lone caller sends for itself
				test(e, p, f)
			})
		})
	}
}

// loseReply runs call, and loses the reply to its request after meanwhile has run.
func loseReply(p *proxy, verb string, call func() error, meanwhile func()) {
	p.Helper()
	trap := p.trap(verb)
	done := background(call)
	request := receive(p.env, trap)
	request.deliver()
	meanwhile()
	request.hangUp()
	require.NoError(p, receive(p.env, done))
}

func TestResentAcquireTakesOnePermit(t *testing.T) {
	faulty(t, func(e env, p *proxy, f *holdfast.Factory) {
		s := f.Semaphore("s", 2)
		var lease *holdfast.Lease
		loseReply(p, "take", func() (err error) { lease, err = s.TryAcquire(e.ctx, 1); return err }, func() {})
		status := e.status(s)
		assert.Equal(e, 1, status.Available)
		assert.Equal(e, lease.Token(), status.Holders[0].Token)
		e.release(lease)
	})
}

func TestResentReleaseSparesTheNewcomer(t *testing.T) {
	faulty(t, func(e env, p *proxy, f *holdfast.Factory) {
		other := e.open().Mutex("m")
		for verb, release := range map[string]func(*holdfast.Lease) error{
			"drop":    func(lease *holdfast.Lease) error { return lease.Release(e.ctx) },
			"release": func(lease *holdfast.Lease) error { return f.Mutex("m").Release(e.ctx, lease.ID()) },
			"reset":   func(*holdfast.Lease) error { return f.Mutex("m").Reset(e.ctx) },
		} {
			lease := e.held(f.Mutex("m").Lock(e.ctx))
			var newcomer *holdfast.Lease
			loseReply(p, verb, func() error { return release(lease) }, func() { newcomer = e.held(other.TryLock(e.ctx)) })
			e.release(newcomer)
		}
	})
}

func TestResentExtendAddsOnce(t *testing.T) {
	faulty(t, func(e env, p *proxy, f *holdfast.Factory) {
		lease := e.held(f.Mutex("m").Lock(e.ctx))
		loseReply(p, "extend", func() error { return lease.Extend(e.ctx, time.Hour) }, func() {})
		assert.InDelta(e, time.Hour, e.status(f.Mutex("m")).Holders[0].TimeLeft, float64(time.Minute))
	})
}

func TestAcquireThatArrivesAfterItsCancellationLeavesNothing(t *testing.T) {
	faulty(t, func(e env, p *proxy, f *holdfast.Factory) {
		for _, connectionLives := range []bool{true, false} {
			trap, calls := p.trap("take"), p.calls()
			ctx, cancel := context.WithCancel(e.ctx)
			done := e.start(func() (*holdfast.Lease, error) { return f.Mutex("m").Lock(ctx, holdfast.WithFixedTTL(time.Hour)) })
			request := receive(e, trap)
			cancel()
			cancelled := time.Now()
			o := receive(e, done)
			assert.Less(e, o.at.Sub(cancelled), slack)
			if o.err == nil { // a resend had beaten the cancellation
				e.release(o.lease)
			}

			if connectionLives {
				request.answer(request.deliver())
			} else {
				request.hangUp()
				e.until("the resend and the clean-up have followed it", func() bool { return p.calls() >= calls+3 })
				e.untilClean()
				request.deliver()
			}
			e.untilClean()
		}
	})
}

func TestCancelledCallerDoesNotFailItsBatch(t *testing.T) {
	each(t, func(e env) {
		p := e.proxy()
		f := p.borrow()
		p.Set(testserver.Refusing)
		ctx, cancel := context.WithCancel(e.ctx)
		var waits []<-chan outcome
		for _, name := range []string{"a", "b", "c", "d", "e", "f"} {
			waits = append(waits, e.start(func() (*holdfast.Lease, error) { return f.Mutex(name).Lock(e.ctx) }))
			e.start(func() (*holdfast.Lease, error) { return f.Mutex(name + "!").Lock(ctx) })
		}
		time.Sleep(ttl / 3)
		cancel()
		time.Sleep(ttl / 3)
		p.Set(testserver.Passing)
		for _, wait := range waits {
			e.release(e.granted(wait))
		}
		e.untilClean()
	})
}

func TestRenewalInFlightDuringARelease(t *testing.T) {
	faulty(t, func(e env, p *proxy, f *holdfast.Factory) {
		trap := p.trap("hold")
		lease := e.held(f.Mutex("m").Lock(e.ctx, holdfast.WithTTL(ttl)))
		renewal := receive(e, trap)
		e.release(lease)
		renewal.answer(renewal.deliver())

		assert.Empty(e, e.traces())
		e.release(lease)
		assert.NotErrorIs(e, context.Cause(lease.Context()), holdfast.ErrLost)
	})
}

func TestLeaseSurvivesOneFailedRenewal(t *testing.T) {
	faulty(t, func(e env, p *proxy, f *holdfast.Factory) {
		const long = 5 * slack // the third try leaves when under a quarter of it is left
		lease := e.held(f.Mutex("m").Lock(e.ctx, holdfast.WithTTL(long)))
		receive(e, p.trap("hold")).hangUp()
		unanswered := receive(e, p.trap("hold"))
		time.Sleep(long)
		e.release(lease)
		unanswered.hangUp()
	})
}

func TestCutOffHolderStopsBeforeAnotherIsGranted(t *testing.T) {
	faulty(t, func(e env, p *proxy, f *holdfast.Factory) {
		lease := e.held(f.Mutex("m").Lock(e.ctx, holdfast.WithTTL(ttl)))
		derived, cancel := context.WithCancel(lease.Context())
		defer cancel()
		time.Sleep(ttl / 2)
		p.Set(testserver.Silent)
		cut := time.Now()

		successor := e.held(e.open().Mutex("m").Lock(e.ctx))
		require.Error(e, lease.Context().Err())
		require.ErrorIs(e, context.Cause(derived), holdfast.ErrLost)
		assert.Less(e, time.Since(cut), ttl+slack)

		p.Set(testserver.Passing)
		require.ErrorIs(e, lease.Release(e.ctx), holdfast.ErrLost)
		e.release(successor)
	})
}

func TestDeadlineCountsFromTheSendingOfTheRequest(t *testing.T) {
	each(t, func(e env) {
		p := e.proxy()
		m := p.borrow().Mutex("m", holdfast.WithFixedTTL(4*ttl))
		trap := p.trap("take")
		done := e.start(func() (*holdfast.Lease, error) { return m.Lock(e.ctx) })
		request := receive(e, trap)
		reply := request.deliver()
		time.Sleep(ttl)
		request.answer(reply)
		lease := e.granted(done)
		p.Set(testserver.Refusing)

		e.held(e.open().Mutex("m").Lock(e.ctx))
		assert.Error(e, lease.Context().Err())
	})
}

func TestGrantThatExpiredOnItsWayIsNotReturned(t *testing.T) {
	each(t, func(e env) {
		p := e.proxy()
		m := p.borrow().Mutex("m", holdfast.WithTTL(ttl))
		trap := p.trap("take")
		done := e.start(func() (*holdfast.Lease, error) { return m.Lock(e.ctx) })
		request := receive(e, trap)
		reply := request.deliver()
		other := e.held(e.open().Mutex("m").Lock(e.ctx))
		request.answer(reply)

		e.untilWaiting(m, 1)
		e.release(other)
		assert.Greater(e, e.granted(done).Token(), other.Token())
	})
}

func TestLostNoticesOnlyDelay(t *testing.T) {
	each(t, func(e env) {
		p := e.proxy()
		f, direct := p.open(), e.open()
		holder := e.held(direct.Mutex("m").Lock(e.ctx))
		wait, observer := e.enqueue(f.Mutex("m")), e.observe(f.Mutex("m"))
		fixed := e.held(f.Mutex("fixed").Lock(e.ctx, holdfast.WithFixedTTL(6*time.Second)))

		p.deafen(true)
		start := time.Now()
		e.release(holder)
		require.NoError(e, direct.Mutex("fixed").Reset(e.ctx))
		e.granted(wait)
		require.NoError(e, receive(e, observer))
		assert.Less(e, time.Since(start), time.Second+slack)
		assert.Less(e, e.lost(fixed).Sub(start), 2*time.Second+slack)
	})
}

// Cluster can lose a message between its nodes, while the subscriber's connection is well.
func TestMessageLostOnALiveConnectionIsAGap(t *testing.T) {
	for name, another := range map[string]bool{"before another": true, "the last": false} {
		t.Run(name, func(t *testing.T) {
			each(t, func(e env) {
				p, m := e.proxy(), e.open().Mutex("m")
				events := e.subscribe(p.open(), "m")
				e.release(e.held(m.Lock(e.ctx)))
				assert.Equal(e, holdfast.MutexLocked, receive(e, events).Kind)
				assert.Equal(e, holdfast.MutexUnlocked, receive(e, events).Kind)

				swallowed := p.swallow("granted")
				lease := e.held(m.Lock(e.ctx))
				receive(e, swallowed)
				if !another {
					assert.Equal(e, holdfast.Gap, receive(e, events).Kind)
				}
				e.release(lease)
				if another {
					assert.Equal(e, holdfast.Gap, receive(e, events).Kind)
				}
				assert.Equal(e, holdfast.MutexUnlocked, receive(e, events).Kind)
			})
		})
	}
}

// When a shard moves, its old node's last messages may come after its new one's first.
func TestOvertakenEventIsAGap(t *testing.T) {
	each(t, func(e env) {
		p, m, rdb := e.proxy(), e.open().Mutex("m"), e.redis()
		events := e.subscribe(p.open(), "m")
		spy := rdb.PSubscribe(e.ctx, "holdfast:*")
		defer spy.Close()
		_, err := spy.Receive(e.ctx)
		require.NoError(e, err)

		swallowed := p.swallow("granted")
		lease := e.held(m.Lock(e.ctx))
		receive(e, swallowed)
		late, err := spy.ReceiveMessage(e.ctx)
		require.NoError(e, err)
		e.release(lease)
		assert.Equal(e, holdfast.Gap, receive(e, events).Kind)
		assert.Equal(e, holdfast.MutexUnlocked, receive(e, events).Kind)

		require.NoError(e, rdb.Publish(e.ctx, late.Channel, late.Payload).Err())
		assert.Equal(e, holdfast.Gap, receive(e, events).Kind)
		next := e.held(m.Lock(e.ctx))
		assert.Equal(e, next.ID(), receive(e, events).LeaseID)
	})
}

func TestWaiterRidesOutAnOutage(t *testing.T) {
	faulty(t, func(e env, p *proxy, f *holdfast.Factory) {
		for _, outage := range []time.Duration{0, 2 * ttl} { // the longer costs it its place
			holder := e.held(e.open().Mutex("m").Lock(e.ctx))
			wait := e.enqueue(f.Mutex("m", holdfast.WithTTL(ttl)))
			p.Set(testserver.Refusing)
			e.release(holder)
			time.Sleep(outage)
			p.Set(testserver.Passing)
			e.release(e.granted(wait))
		}
	})
}

func TestCallsThatDoNotWaitReportAnOutage(t *testing.T) {
	for name, state := range map[string]testserver.ProxyState{"refusing": testserver.Refusing, "silent": testserver.Silent} {
		t.Run(name, func(t *testing.T) {
			faulty(t, func(e env, p *proxy, f *holdfast.Factory) {
				lease := e.held(f.Mutex("held").Lock(e.ctx, holdfast.WithFixedTTL(time.Hour)))
				p.Set(state)
				m := f.Mutex("m", holdfast.WithFixedTTL(time.Hour))
				for _, done := range []<-chan error{
					background(func() error { _, err := m.TryLock(e.ctx); return err }),
					background(func() error { _, err := m.Status(e.ctx); return err }),
					background(func() error { _, err := f.Subscribe(e.ctx); return err }),
					background(func() error { return m.Reset(e.ctx) }),
					background(func() error { return lease.Release(e.ctx) }),
				} {
					require.ErrorIs(e, receive(e, done), holdfast.ErrUnavailable)
				}
				_, err := m.Lock(e.ctx, holdfast.WithWait(ttl/3))
				require.ErrorIs(e, err, context.DeadlineExceeded)
				require.ErrorIs(e, err, holdfast.ErrUnavailable)

				p.Set(testserver.Passing)
				e.untilClean() // the release goes through
			})
		})
	}
}

func TestFailedResetIsNotSentAgain(t *testing.T) {
	faulty(t, func(e env, p *proxy, f *holdfast.Factory) {
		lease := e.held(e.open().Mutex("m").Lock(e.ctx))
		p.Set(testserver.Refusing)
		require.ErrorIs(e, f.Mutex("m").Reset(e.ctx), holdfast.ErrUnavailable)
		calls := p.calls()
		p.Set(testserver.Passing)
		e.until("its batch has been resent", func() bool { return p.calls() > calls })
		require.NoError(e, f.Shutdown(e.ctx))
		e.release(lease)
	})
}

func TestScriptFlushGoesUnnoticed(t *testing.T) {
	each(t, func(e env) {
		m, rdb := e.open().Mutex("m", holdfast.WithTTL(ttl)), e.redis()
		flush := func() { require.NoError(e, rdb.ScriptFlush(e.ctx).Err()) }
		flush()
		lease := e.held(m.TryLock(e.ctx))
		flush()
		time.Sleep(ttl + ttl/2)
		flush()
		e.release(lease)
	})
}

func TestAcquireUnansweredForLongStartsOverUnderANewID(t *testing.T) {
	each(t, func(e env) {
		p := e.proxy()
		m := p.open().Mutex("m")
		trap := p.trap("take") // the factory's first call, which no caller sends for itself
		wait := e.start(func() (*holdfast.Lease, error) { return m.Lock(e.ctx) })
		request := receive(e, trap)
		p.Set(testserver.Refusing)
		request.deliver()
		abandoned := e.status(e.open().Mutex("m")).Holders[0].ID
		time.Sleep(2 * ttl)
		p.Set(testserver.Passing)
		assert.NotEqual(e, abandoned, e.granted(wait).ID())
	})
}

func TestUnreadableRecordFailsAlone(t *testing.T) {
	each(t, func(e env) {
		f, rdb := e.open(), e.redis()
		require.NoError(e, rdb.HSet(e.ctx, "holdfast:{0}:state", "bad", "junk", "#due", 0).Err())
		require.NoError(e, rdb.Do(e.ctx, "zadd", "holdfast:{0}:due", 0, "bad").Err())
		var good, bad []<-chan outcome
		for _, name := range []string{"a", "b", "c", "d", "e", "f", "g", "h"} {
			bad = append(bad, e.start(func() (*holdfast.Lease, error) { return f.Mutex("bad").Lock(e.ctx) }))
			good = append(good, e.start(func() (*holdfast.Lease, error) { return f.Mutex(name).Lock(e.ctx) }))
		}
		for i := range good {
			e.granted(good[i])
			assert.ErrorContains(e, receive(e, bad[i]).err, `the operation on "bad" failed`)
		}
	})
}

// Only the embedded server's clock can be set. To the client, that is the same as its own being off.
func TestClocksAnHourApartHaveNoEffect(t *testing.T) {
	t.Parallel()
	for _, offset := range []time.Duration{-time.Hour, time.Hour} {
		server := miniredis.RunT(t)
		e := newEnv(t, &testserver.Server{Addr: server.Addr()})
		server.SetTime(time.Now().Add(offset))
		ticking := background(func() error {
			for ; e.ctx.Err() == nil; time.Sleep(time.Millisecond) {
				server.SetTime(time.Now().Add(offset))
			}
			return nil
		})
		t.Cleanup(func() { <-ticking })

		m := e.open().Mutex("m")
		start := time.Now()
		fixed := e.held(m.Lock(e.ctx, holdfast.WithFixedTTL(ttl)))
		renewed := e.held(m.Lock(e.ctx, holdfast.WithTTL(ttl)))
		assert.WithinRange(e, e.lost(fixed), start.Add(ttl-ttl/10), start.Add(ttl+slack))
		time.Sleep(ttl + ttl/2)
		e.release(renewed)
	}
}

func TestAbandonedRecordsAreSweptAway(t *testing.T) {
	t.Parallel()
	server := miniredis.RunT(t)
	e := newEnv(t, &testserver.Server{Addr: server.Addr()})
	crashed, survivor := e.open(), e.open()
	e.held(crashed.Mutex("m").Lock(e.ctx, holdfast.WithFixedTTL(time.Second)))
	require.NoError(e, crashed.Close())

	server.SetTime(time.Now().Add(time.Minute))
	e.status(survivor.Mutex("other"))
	e.untilClean()
	fields, _ := server.HKeys("holdfast:{0}:state")
	assert.Len(e, fields, 8, "the shard's own seven, and the survivor's slot")
}
