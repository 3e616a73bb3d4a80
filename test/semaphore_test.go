package test_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast"
)

func TestBigRequestIsNotOvertaken(t *testing.T) {
	each(t, func(e env) {
		s := e.open().Semaphore("s", 3)
		first := e.held(s.Acquire(e.ctx, 2))
		big := e.enqueuePermits(s, 3)
		_, err := s.TryAcquire(e.ctx, 1)
		require.ErrorIs(e, err, holdfast.ErrBusy)
		one, two := e.enqueuePermits(s, 1), e.enqueuePermits(s, 2)
		assert.Equal(e, 1, e.status(s).Available)

		e.release(first)
		lease := e.granted(big)
		assert.Equal(e, 2, e.status(s).Waiting)
		e.release(lease)
		assert.IsIncreasing(e, []int64{lease.Token(), e.granted(one).Token(), e.granted(two).Token()})
	})
}

func TestHeadThatLeavesLetsOthersIn(t *testing.T) {
	each(t, func(e env) {
		s := e.open().Semaphore("s", 3)
		e.held(s.Acquire(e.ctx, 1))
		ctx, cancel := context.WithCancel(e.ctx)
		big := background(func() error { return s.Do(ctx, 3, func(context.Context) error { return nil }) })
		e.untilWaiting(s, 1)
		small := e.enqueuePermits(s, 2)
		cancel()
		require.ErrorIs(e, receive(e, big), context.Canceled)
		e.granted(small)
	})
}

func TestSemaphoreReleaseByIDReturnsWhatRemains(t *testing.T) {
	each(t, func(e env) {
		s := e.open().Semaphore("s", 5)
		a, b := e.held(s.Acquire(e.ctx, 2)), e.held(s.Acquire(e.ctx, 1))
		require.NoError(e, s.Extend(e.ctx, b.ID(), time.Hour))
		remaining, err := s.Release(e.ctx, a.ID())
		require.NoError(e, err)
		assert.Equal(e, 4, remaining)
		e.lost(a)
		assert.Greater(e, e.status(s).Holders[0].TimeLeft, time.Hour)
		e.release(b)
	})
}

func TestEachPermitHasItsOwnLifetime(t *testing.T) {
	each(t, func(e env) {
		s := e.open().Semaphore("s", 2, holdfast.WithTTL(ttl))
		renewed, fixed := e.held(s.Acquire(e.ctx, 1)), e.held(s.Acquire(e.ctx, 1, holdfast.WithFixedTTL(2*ttl)))
		e.held(s.Acquire(e.ctx, 1))
		require.Error(e, fixed.Context().Err())
		e.release(renewed)
	})
}

func TestOneNameHasOneKindAndSize(t *testing.T) {
	each(t, func(e env) {
		f := e.open()
		f.Semaphore("x", 7)
		assert.Empty(e, e.traces(), "making a handle")
		lease := e.held(f.Semaphore("x", 3).Acquire(e.ctx, 1))

		_, err := f.Mutex("x").Lock(e.ctx)
		_, statusErr := f.Mutex("x").Status(e.ctx)
		for _, err := range []error{err, statusErr, f.Mutex("x").Reset(e.ctx), f.Mutex("x").Observe(e.ctx), f.Mutex("x").Release(e.ctx, lease.ID())} {
			require.ErrorContains(e, err, "in use as a semaphore, and cannot be used as a mutex")
		}
		_, err = f.Semaphore("x", 5).Acquire(e.ctx, 1)
		require.ErrorContains(e, err, "size 3, but this handle has size 5")

		e.release(lease)
		e.release(e.held(f.Semaphore("x", 5).Acquire(e.ctx, 5)))
		e.held(f.Mutex("x").Lock(e.ctx))
	})
}

func TestResizeOverridesEveryHandleUntilCleared(t *testing.T) {
	each(t, func(e env) {
		f := e.open()
		s := f.Semaphore("s", 1)
		first := e.held(s.Acquire(e.ctx, 1))
		wait := e.enqueuePermits(s, 1)
		require.NoError(e, s.Resize(e.ctx, 6))
		leases := []*holdfast.Lease{first, e.granted(wait), e.held(s.Acquire(e.ctx, 2)), e.held(f.Semaphore("s", 9).Acquire(e.ctx, 2))}
		for _, lease := range leases {
			e.release(lease)
		}
		require.NoError(e, s.Reset(e.ctx))
		assert.Equal(e, 6, e.status(f.Semaphore("s", 2)).Available, "when idle, and after a reset")

		lease := e.held(s.Acquire(e.ctx, 1))
		require.NoError(e, f.Semaphore("s", 100).Resize(e.ctx, 2))
		require.ErrorContains(e, f.Semaphore("s", 100).ClearResize(e.ctx), "size 1, but this handle has size 100")
		require.NoError(e, s.ClearResize(e.ctx))
		assert.Equal(e, 0, e.status(s).Available)
		e.release(lease)
		assert.Empty(e, e.traces())
	})
}

func TestShrinkingRevokesNothingAndFailsWhatCannotFit(t *testing.T) {
	each(t, func(e env) {
		s := e.open().Semaphore("s", 4)
		holder := e.held(s.Acquire(e.ctx, 4))
		fits, tooBig := e.enqueuePermits(s, 2), e.enqueuePermits(s, 3)
		require.NoError(e, s.Resize(e.ctx, 2))

		status := e.status(s)
		assert.Equal(e, []int{2, 0, 1, 1}, []int{status.Size, status.Available, status.Holding, status.Waiting})
		require.ErrorContains(e, receive(e, tooBig).err, `3 permits are more than the size of "s", which is 2`)
		e.release(holder)
		e.granted(fits)
	})
}
