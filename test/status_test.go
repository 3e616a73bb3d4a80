package test_test

import (
	"context"
	"iter"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/testserver"
)

func (e env) observe(lock interface {
	anyLock
	Observe(context.Context, ...holdfast.Option) error
},
) <-chan error {
	e.Helper()
	before := e.status(lock).Observing
	done := background(func() error { return lock.Observe(e.ctx) })
	e.until("it observes", func() bool { return e.status(lock).Observing == before+1 })
	return done
}

func TestStatusCoversAllProcessesInOneRoundTrip(t *testing.T) {
	each(t, func(e env) {
		p := e.proxy()
		here, there := p.borrow().Semaphore("s", 3), e.open().Semaphore("s", 3)
		assert.Equal(e, holdfast.Status{Size: 3, Available: 3}, e.status(here))
		assert.Equal(e, 3, p.calls(), "two to start, and one")
		assert.Empty(e, e.traces())

		lease := e.held(there.Acquire(e.ctx, 2, holdfast.WithOwner("alice")))
		e.enqueuePermits(here, 3, holdfast.WithOwner("bob"))
		e.enqueuePermits(there, 2, holdfast.WithOwner("carol"), holdfast.WithPriority(holdfast.High))
		e.enqueuePermits(there, 1, holdfast.WithOwner("dave"))
		e.observe(here)
		e.observe(here)
		e.observe(there)

		got := e.status(here)
		require.Len(e, got.Waiters, 3)
		assert.InDelta(e, 12*time.Second, got.Holders[0].TimeLeft, float64(3*time.Second))
		assert.Equal(e, holdfast.Status{
			Size: 3, Available: 1, Holding: 1, Waiting: 3, Observing: 3, WaitingLocal: 1, ObservingLocal: 2,
			Holders: []holdfast.Holder{{ID: lease.ID(), Owner: "alice", Permits: 2, Token: lease.Token(), TimeLeft: got.Holders[0].TimeLeft}},
			Waiters: []holdfast.Waiter{
				{ID: got.Waiters[0].ID, Owner: "carol", Permits: 2, Priority: holdfast.High},
				{ID: got.Waiters[1].ID, Owner: "bob", Permits: 3},
				{ID: got.Waiters[2].ID, Owner: "dave", Permits: 1},
			},
		}, got)
	})
}

func TestObserveTakesNothingAndWakesAtTheNextRelease(t *testing.T) {
	each(t, func(e env) {
		m := e.open().Mutex("m")
		require.NoError(e, m.Observe(e.ctx))
		assert.Empty(e, e.traces())

		lease := e.held(m.Lock(e.ctx, holdfast.WithOwner("alice")))
		err := m.Observe(e.ctx, holdfast.WithWait(ttl/2))
		require.ErrorIs(e, err, context.DeadlineExceeded)
		require.ErrorContains(e, err, "alice")
		e.until("it has left", func() bool { return e.status(m).Observing == 0 })

		wait, observer := e.enqueue(m), e.observe(e.open().Mutex("m"))
		e.release(lease)
		require.NoError(e, receive(e, observer), "although a waiter has the lock now")
		e.release(e.granted(wait))
		assert.Empty(e, e.traces())
	})
}

func TestObserveWakesWithoutARelease(t *testing.T) {
	each(t, func(e env) {
		s := e.open().Semaphore("s", 1)
		e.held(s.Acquire(e.ctx, 1))
		observer := e.observe(s)
		require.NoError(e, s.Resize(e.ctx, 2))
		require.NoError(e, receive(e, observer))

		start := time.Now()
		e.held(s.Acquire(e.ctx, 1, holdfast.WithFixedTTL(ttl)))
		require.NoError(e, s.Observe(e.ctx))
		assert.WithinRange(e, time.Now(), start.Add(ttl-time.Millisecond), start.Add(ttl+slack))
	})
}

func TestWatchStatusYieldsEachChange(t *testing.T) {
	each(t, func(e env) {
		p := e.proxy()
		m := e.open().Mutex("m")
		ctx, cancel := context.WithCancel(e.ctx)
		defer cancel()
		next, stop := iter.Pull2(p.open().Mutex("m").WatchStatus(ctx))
		defer stop()
		expect := func(holding, waiting int) {
			e.Helper()
			status, err, ok := next()
			require.True(e, ok)
			require.NoError(e, err)
			assert.Equal(e, []int{holding, waiting}, []int{status.Holding, status.Waiting})
		}

		expect(0, 0)
		lease := e.held(m.Lock(e.ctx))
		expect(1, 0)
		wait := e.enqueue(m)
		expect(1, 1)
		e.release(lease)
		expect(1, 0)

		p.Set(testserver.Refusing)
		e.release(e.granted(wait))
		time.AfterFunc(ttl, func() { p.Set(testserver.Passing) })
		expect(0, 0)

		cancel()
		_, _, ok := next()
		assert.False(e, ok)
		e.untilClean()
	})
}
