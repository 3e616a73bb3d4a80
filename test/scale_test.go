package test_test

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/testserver"
)

func (e env) acquireMany(n int, acquire func(i int) (*holdfast.Lease, error)) []*holdfast.Lease {
	leases := make([]*holdfast.Lease, n)
	var group sync.WaitGroup
	const workers = 100
	for first := range workers {
		group.Go(func() {
			for i := first; i < n; i += workers {
				var err error
				leases[i], err = acquire(i)
				assert.NoError(e, err)
			}
		})
	}
	group.Wait()
	return leases
}

func heapSize() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc) //nolint:gosec // far from overflow
}

func TestHeldLeasesAreCheapAndRenewedTogether(t *testing.T) {
	testserver.EachReal(t, inTurn(func(e env) {
		const n, lifetime = 5000, 2 * time.Second
		p := e.proxy()
		f := p.open(holdfast.WithTTL(lifetime))
		goroutines, heap := runtime.NumGoroutine(), heapSize()
		leases := e.acquireMany(n, func(i int) (*holdfast.Lease, error) { return f.Mutex(fmt.Sprint("invoice:", i)).Lock(e.ctx) })
		for _, lease := range leases {
			lease.Context().Done()
		}
		assert.Less(e, (heapSize()-heap)/n, 1024)

		before := p.calls()
		time.Sleep(lifetime + lifetime/4)
		assert.Less(e, runtime.NumGoroutine()-goroutines, 50)
		assert.Less(e, p.calls()-before, n/10)
		e.acquireMany(n, func(i int) (*holdfast.Lease, error) { return nil, leases[i].Release(e.ctx) })
		assert.Empty(e, e.traces())
	}))
}

// Each step here is more than the script does in one call.
func TestLongChoresAreFinishedOverSeveralCalls(t *testing.T) {
	testserver.EachReal(t, inTurn(func(e env) {
		const n = 1000
		f := e.open()
		s := f.Semaphore("s", n)
		holders := e.acquireMany(n, func(int) (*holdfast.Lease, error) { return s.Acquire(e.ctx, 1) })
		var waits []<-chan outcome
		var observers, oversized []<-chan error
		for range n {
			waits = append(waits, e.start(func() (*holdfast.Lease, error) { return s.Acquire(e.ctx, 1, holdfast.WithFixedTTL(3*time.Second)) }))
			observers = append(observers, background(func() error { return s.Observe(e.ctx) }))
			oversized = append(oversized, background(func() error {
				return s.Do(e.ctx, n, func(context.Context) error { return nil }, holdfast.WithPriority(holdfast.High))
			}))
		}
		e.until("all have arrived", func() bool { st := e.status(s); return st.Waiting == 2*n && st.Observing == n })
		status := e.status(s)
		assert.True(e, status.Truncated)
		assert.Equal(e, []int{n, 100, 100}, []int{status.Holding, len(status.Holders), len(status.Waiters)})

		require.NoError(e, s.Resize(e.ctx, n-1))
		assert.Equal(e, n, e.status(s).Waiting)
		for _, done := range oversized {
			require.ErrorContains(e, receive(e, done), "more than the size")
		}
		require.NoError(e, s.ClearResize(e.ctx))

		require.NoError(e, s.Reset(e.ctx))
		status = e.status(s)
		assert.Equal(e, []int{n, 0, 0}, []int{status.Holding, status.Waiting, status.Observing})
		for i := range n {
			e.lost(holders[i])
			require.NoError(e, receive(e, observers[i]))
			require.NoError(e, receive(e, waits[i]).err)
		}

		require.NoError(e, f.Close())
		e.release(e.held(e.open().Semaphore("s", n).Acquire(e.ctx, n)))
		assert.Empty(e, e.traces())
	}))
}

func TestExpiryOfManyUnwatchedLeasesReachesANewSubscriber(t *testing.T) {
	testserver.EachReal(t, inTurn(func(e env) {
		const n = 1000
		crashed := e.open(holdfast.WithFixedTTL(2 * time.Second))
		e.acquireMany(n, func(i int) (*holdfast.Lease, error) { return crashed.Mutex(fmt.Sprint(i)).Lock(e.ctx) })
		require.NoError(e, crashed.Close())

		events, names := e.subscribe(e.open()), map[string]bool{}
		for range n {
			ev := receive(e, events)
			require.Equal(e, holdfast.MutexExpired, ev.Kind)
			names[ev.Name] = true
		}
		assert.Len(e, names, n)
	}))
}
