package test_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/testserver"
)

func TestTryLockNamesTheHolder(t *testing.T) {
	each(t, func(e env) {
		a, b := e.open().Mutex("m"), e.open().Mutex("m")
		lease := e.held(a.TryLock(e.ctx, holdfast.WithOwner("alice 100%\n")))

		for _, m := range []*holdfast.Mutex{a, b} {
			_, err := m.TryLock(e.ctx, holdfast.WithOwner("alice 100%\n"))
			require.ErrorIs(e, err, holdfast.ErrBusy)
			var busy *holdfast.BusyError
			require.ErrorAs(e, err, &busy)
			assert.Equal(e, holdfast.BusyError{Name: "m", Owner: "alice 100%\n"}, *busy)
		}

		e.release(lease)
		assert.Empty(e, e.traces())
		e.held(b.TryLock(e.ctx))
		assert.Contains(e, e.status(a).Holders[0].Owner, fmt.Sprint(os.Getpid()))
	})
}

func TestLeaseIdentity(t *testing.T) {
	each(t, func(e env) {
		type key struct{}
		ctx, cancel := context.WithTimeout(context.WithValue(e.ctx, key{}, "value"), time.Minute)
		lease := e.held(e.open().Mutex("a b").Lock(ctx))
		cancel()

		id, err := uuid.Parse(lease.ID())
		require.NoError(e, err)
		assert.Equal(e, uuid.Version(4), id.Version())
		assert.Equal(e, uuid.RFC4122, id.Variant())
		assert.Equal(e, "a b", lease.Name())
		assert.Equal(e, "value", lease.Context().Value(key{}))
		assert.Same(e, lease, holdfast.LeaseFrom(lease.Context()))
		_, hasDeadline := lease.Context().Deadline()
		assert.False(e, hasDeadline)
		require.NoError(e, lease.Context().Err())

		require.NoError(e, lease.Release(ctx), "with a context that has ended")
		assert.Empty(e, e.traces())
		assert.Equal(e, context.Canceled, context.Cause(lease.Context()))
		require.NoError(e, lease.Release(e.ctx), "a second time")
		assert.ErrorIs(e, lease.Extend(e.ctx, time.Second), holdfast.ErrNotHeld)
	})
}

func TestWaitersAreServedByPriorityThenArrival(t *testing.T) {
	each(t, func(e env) {
		factories := []*holdfast.Factory{e.open(), e.open(), e.open()}
		lease := e.held(factories[0].Mutex("m").Lock(e.ctx))
		priorities := []holdfast.Priority{holdfast.Low, 0, math.MinInt, holdfast.High, 0, 1, math.MaxInt, holdfast.High, -1}
		var waits []<-chan outcome
		for i, p := range priorities {
			waits = append(waits, e.enqueue(factories[i%3].Mutex("m"), holdfast.WithPriority(p)))
		}

		waiters := e.status(factories[0].Mutex("m")).Waiters
		for place, i := range []int{6, 3, 7, 5, 1, 4, 8, 0, 2} {
			e.release(lease)
			previous := lease.Token()
			lease = e.granted(waits[i])
			assert.Greater(e, lease.Token(), previous)
			assert.Equal(e, lease.ID(), waiters[place].ID)
			assert.Equal(e, priorities[i], waiters[place].Priority)
		}
		e.release(lease)
		assert.Empty(e, e.traces())
	})
}

func TestTightLoopLetsOthersHaveATurn(t *testing.T) {
	each(t, func(e env) {
		greedy, other := e.open().Mutex("m"), e.open().Mutex("m")
		lease := e.held(greedy.Lock(e.ctx))
		for range 10 {
			wait := e.enqueue(other)
			e.release(lease)
			_, err := greedy.TryLock(e.ctx, holdfast.WithPriority(holdfast.High))
			require.ErrorIs(e, err, holdfast.ErrBusy)
			again := e.enqueue(greedy)
			e.release(e.granted(wait))
			lease = e.granted(again)
		}
	})
}

func TestWaitThatEndsLeavesNothingAndNamesTheHolder(t *testing.T) {
	each(t, func(e env) {
		m := e.open().Mutex("m")
		lease := e.held(m.Lock(e.ctx, holdfast.WithOwner("alice")))
		ctx, cancel := context.WithCancel(e.ctx)
		defer cancel()
		cancelled := e.start(func() (*holdfast.Lease, error) { return m.Lock(ctx) })
		e.untilWaiting(m, 1)

		_, timedOut := m.Lock(e.ctx, holdfast.WithWait(ttl/2))
		cancel()
		for want, err := range map[error]error{context.DeadlineExceeded: timedOut, context.Canceled: receive(e, cancelled).err} {
			require.ErrorIs(e, err, want)
			var busy *holdfast.BusyError
			require.ErrorAs(e, err, &busy)
			assert.Equal(e, "alice", busy.Owner)
		}
		e.untilWaiting(m, 0)
		e.release(lease)
		assert.Empty(e, e.traces())
	})
}

func TestCancellationRacingWithGrantsLeavesNothing(t *testing.T) {
	each(t, func(e env) {
		var group sync.WaitGroup
		var inside, grants atomic.Int32
		for range 3 {
			m := e.open().Mutex("m")
			for range 4 {
				group.Go(func() {
					for i := range 30 {
						lease, err := m.Lock(e.ctx, holdfast.WithWait(time.Duration(1+i*i*i)*10*time.Microsecond))
						if err != nil {
							assert.ErrorIs(e, err, context.DeadlineExceeded)
							continue
						}
						grants.Add(1)
						assert.EqualValues(e, 1, inside.Add(1))
						time.Sleep(time.Millisecond)
						inside.Add(-1)
						assert.NoError(e, lease.Release(e.ctx))
					}
				})
			}
		}
		group.Wait()
		assert.Positive(e, grants.Load())
		start := time.Now()
		e.untilClean()
		assert.Less(e, time.Since(start), 5*time.Second, "it was left to expire")
	})
}

func TestLongWaitKeepsItsPlaceAndGetsAFullLease(t *testing.T) {
	each(t, func(e env) {
		m := e.open(holdfast.WithTTL(ttl)).Mutex("m")
		holder := e.held(m.Lock(e.ctx))
		renewed, fixed := e.enqueue(m), e.enqueue(m, holdfast.WithFixedTTL(time.Hour))
		before := e.status(m).Waiters
		time.Sleep(3 * ttl)
		assert.Equal(e, before, e.status(m).Waiters)

		e.release(holder)
		lease := e.granted(renewed)
		time.Sleep(ttl + ttl/2)
		e.release(lease)
		e.granted(fixed)
		assert.Greater(e, e.status(m).Holders[0].TimeLeft, 59*time.Minute)
	})
}

func TestWaitingDoesNotPoll(t *testing.T) {
	each(t, func(e env) {
		p := e.proxy()
		holder := e.held(e.open().Mutex("m").Lock(e.ctx))
		m := p.open().Mutex("m")
		wait := e.enqueue(m)
		before, start := p.calls(), time.Now()
		time.Sleep(time.Second)
		assert.LessOrEqual(e, p.calls()-before, 2+int(time.Since(start)/time.Second), "only renewals of the place")

		p.trap("renew") // so that nothing but the notice can tell of the grant
		released := time.Now()
		e.release(holder)
		o := receive(e, wait)
		e.held(o.lease, o.err)
		assert.Less(e, o.at.Sub(released), slack)
	})
}

func TestReleaseByID(t *testing.T) {
	each(t, func(e env) {
		mine, theirs := e.open().Mutex("m"), e.open().Mutex("m")
		lease := e.held(mine.Lock(e.ctx))
		wait := e.enqueue(mine)

		for _, id := range []string{"", "junk\n", uuid.NewString(), e.status(mine).Waiters[0].ID} {
			require.ErrorIs(e, theirs.Release(e.ctx, id), holdfast.ErrNotHeld)
			require.ErrorIs(e, theirs.Extend(e.ctx, id, time.Second), holdfast.ErrNotHeld)
		}
		require.ErrorIs(e, e.open().Mutex("other").Release(e.ctx, lease.ID()), holdfast.ErrNotHeld)

		start := time.Now()
		require.NoError(e, theirs.Release(e.ctx, " "+lease.ID()+"\n"))
		assert.Less(e, e.lost(lease).Sub(start), slack)
		successor := e.granted(wait)
		require.ErrorIs(e, lease.Release(e.ctx), holdfast.ErrLost)
		require.ErrorIs(e, lease.Extend(e.ctx, time.Second), holdfast.ErrLost)
		require.ErrorIs(e, theirs.Release(e.ctx, lease.ID()), holdfast.ErrNotHeld)
		assert.Equal(e, successor.ID(), e.status(mine).Holders[0].ID)

		require.NoError(e, mine.Release(e.ctx, successor.ID()))
		assert.Error(e, successor.Context().Err(), "at once, within one factory")
	})
}

func TestResetEndsLeasesAndServesTheQueue(t *testing.T) {
	each(t, func(e env) {
		m := e.open().Mutex("m")
		lease := e.held(m.Lock(e.ctx))
		wait := e.enqueue(m)
		require.NoError(e, e.open().Mutex("m").Reset(e.ctx))
		e.lost(lease)
		require.ErrorContains(e, context.Cause(lease.Context()), "reset")
		assert.Greater(e, e.granted(wait).Token(), lease.Token())
	})
}

func TestDo(t *testing.T) {
	each(t, func(e env) {
		m := e.open().Mutex("m")
		failure := errors.New("failure")
		require.NoError(e, m.Do(e.ctx, func(ctx context.Context) error {
			assert.Equal(e, holdfast.LeaseFrom(ctx).Token(), e.status(m).Holders[0].Token)
			return nil
		}))
		assert.Equal(e, failure, m.Do(e.ctx, func(context.Context) error { return failure }))
		assert.PanicsWithValue(e, "panic", func() { _ = m.Do(e.ctx, func(context.Context) error { panic("panic") }) })

		ctx, cancel := context.WithCancel(e.ctx)
		assert.Equal(e, context.Canceled, m.Do(ctx, func(ctx context.Context) error {
			cancel()
			assert.Equal(e, 1, e.status(m).Holding, "freed under a running holder")
			return ctx.Err()
		}))
		e.untilClean()
	})
}

func TestDoReportsALostLease(t *testing.T) {
	each(t, func(e env) {
		p := e.proxy()
		m := p.open().Mutex("m")
		failure := errors.New("failure")
		err := m.Do(e.ctx, func(ctx context.Context) error {
			require.NoError(e, m.Reset(e.ctx))
			receive(e, ctx.Done())
			assert.ErrorIs(e, context.Cause(ctx), holdfast.ErrLost)
			return failure
		})
		require.ErrorIs(e, err, failure)
		require.ErrorIs(e, err, holdfast.ErrLost)

		p.deafen(true) // so that only the release can find out
		err = m.Do(e.ctx, func(context.Context) error { return m.Reset(e.ctx) })
		require.ErrorIs(e, err, holdfast.ErrLostAfterSuccess)
		require.NotErrorIs(e, err, holdfast.ErrLost)

		assert.NoError(e, m.Do(e.ctx, func(context.Context) error { p.Set(testserver.Refusing); return nil }), "only the release failed")
	})
}

func TestLeadStandsAgainAfterLossAndOutage(t *testing.T) {
	each(t, func(e env) {
		p := e.proxy()
		terms := make(chan int64)
		done := errors.New("done")
		result := background(func() error {
			term := 0
			return p.open(holdfast.WithTTL(ttl), holdfast.WithWait(time.Millisecond)).Mutex("m").Lead(e.ctx, func(ctx context.Context) error {
				terms <- holdfast.LeaseFrom(ctx).Token()
				if term++; term == 3 {
					return done
				}
				<-ctx.Done()
				return nil
			})
		})

		first := receive(e, terms)
		require.NoError(e, e.open().Mutex("m").Reset(e.ctx))
		second := receive(e, terms)
		p.Set(testserver.Refusing)
		time.Sleep(2 * ttl)
		p.Set(testserver.Passing)
		assert.IsIncreasing(e, []int64{first, second, receive(e, terms)})
		assert.Equal(e, done, receive(e, result))
	})
}

func TestLeadEndsWithItsContext(t *testing.T) {
	each(t, func(e env) {
		ctx, cancel := context.WithCancel(e.ctx)
		err := e.open().Mutex("m").Lead(ctx, func(ctx context.Context) error { cancel(); return ctx.Err() })
		require.ErrorIs(e, err, context.Canceled)
		e.untilClean()
	})
}
