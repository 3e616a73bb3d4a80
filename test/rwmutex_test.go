package test_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/objectlock"
)

func TestReadersShareAndAWaitingWriterIsNotStarved(t *testing.T) {
	each(t, func(e env) {
		f := e.open()
		rw, events := f.RWMutex("catalog"), e.subscribe(f, "catalog")
		queue := func(n int, lock func(context.Context, ...holdfast.Option) (*holdfast.Lease, error)) <-chan outcome {
			defer e.untilWaiting(rw, n)
			return e.start(func() (*holdfast.Lease, error) { return lock(e.ctx) })
		}
		assert.Equal(e, 1, e.status(rw).Available)
		first, second := e.held(rw.RLock(e.ctx, holdfast.WithOwner("first"))), e.held(rw.TryRLock(e.ctx))
		_, err := rw.TryLock(e.ctx)
		assert.Equal(e, &holdfast.BusyError{Name: "catalog", Owner: "first"}, err)

		writer := queue(1, rw.Lock)
		_, err = rw.TryRLock(e.ctx)
		require.ErrorIs(e, err, holdfast.ErrBusy)
		late, later, last := queue(2, rw.RLock), queue(3, rw.RLock), queue(4, rw.Lock)
		s := e.status(rw)
		assert.Equal(e, []objectlock.Mode{"S", "E", "S"}, []objectlock.Mode{s.Holders[1].Mode, s.Waiters[0].Mode, s.Waiters[1].Mode})
		assert.Zero(e, s.Available)

		e.release(first)
		require.NoError(e, second.Context().Err())
		assert.Equal(e, 4, e.status(rw).Waiting)
		require.NoError(e, rw.Release(e.ctx, second.ID()))
		writing := e.granted(writer)
		assert.Equal(e, 3, e.status(rw).Waiting)
		e.release(writing)
		readers := []*holdfast.Lease{e.granted(late), e.granted(later)}
		assert.Equal(e, 1, e.status(rw).Waiting)
		require.NoError(e, rw.Reset(e.ctx))
		e.lost(readers[0])
		e.lost(readers[1])
		e.granted(last)

		for _, want := range []string{"granted S", "granted S", "released S", "released S", "granted E", "released E"} {
			ev := receive(e, events)
			assert.Equal(e, "rwmutex."+want, string(ev.Kind)+" "+string(ev.Mode))
		}
		_, err = f.Mutex("catalog").TryLock(e.ctx)
		assert.ErrorContains(e, err, "in use as a reader-writer mutex, and cannot be used as a mutex")
	})
}

func TestADeadReaderCostsOnlyItsOwnLease(t *testing.T) {
	each(t, func(e env) {
		rw := e.open().RWMutex("catalog")
		e.held(rw.RLock(e.ctx, holdfast.WithFixedTTL(ttl))).Detach()
		live := e.held(rw.RLock(e.ctx, holdfast.WithTTL(ttl)))
		require.NoError(e, rw.Observe(e.ctx))
		assert.Equal(e, 1, e.status(rw).Holding)
		e.release(live)
		require.NoError(e, rw.Observe(e.ctx))
		assert.Empty(e, e.traces())
	})
}

func TestAWriterIsAlwaysAlone(t *testing.T) {
	each(t, func(e env) {
		var readers, writers atomic.Int32
		var callers sync.WaitGroup
		for i := range 6 {
			rw := e.open().RWMutex("catalog")
			do, mine := rw.RDo, &readers
			if i < 2 {
				do, mine = rw.Do, &writers
			}
			callers.Go(func() {
				for range 20 {
					assert.NoError(e, do(e.ctx, func(context.Context) error {
						defer mine.Add(-1)
						mine.Add(1)
						e.status(rw) // takes a moment
						assert.True(e, writers.Load() == 0 || (mine == &writers && writers.Load()+readers.Load() == 1))
						return nil
					}))
				}
			})
		}
		callers.Wait()
		assert.Empty(e, e.traces())
	})
}
