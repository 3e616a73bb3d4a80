package test_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/testserver"
)

func TestLockAllIsOneLeaseThatEndsWithAnyOfItsLocks(t *testing.T) {
	each(t, func(e env) {
		f := e.open()
		lease := e.held(f.LockAll(e.ctx, []string{"b", "c", "a", "b"}))
		require.NoError(e, lease.Extend(e.ctx, time.Hour))
		tokens := map[string]int64{}
		for _, name := range []string{"a", "b", "c"} {
			holder := e.status(f.Mutex(name)).Holders[0]
			assert.Greater(e, holder.TimeLeft, time.Hour)
			tokens[name] = holder.Token
		}
		assert.Equal(e, tokens, lease.Tokens())
		assert.Same(e, lease, holdfast.LeaseFrom(lease.Context()))

		require.NoError(e, f.Mutex("b").Reset(e.ctx))
		e.lost(lease)
		assert.ErrorContains(e, context.Cause(lease.Context()), `"b"`)
		assert.Equal(e, 1, e.status(f.Mutex("a")).Holding, "the others stay until the holder has stopped")
		assert.ErrorIs(e, lease.Extend(e.ctx, time.Second), holdfast.ErrLost)
		assert.ErrorIs(e, lease.Release(e.ctx), holdfast.ErrLost)
		e.untilClean()

		assert.ErrorIs(e, f.DoAll(e.ctx, []string{"a", "b"}, func(ctx context.Context) error {
			require.NoError(e, f.Mutex("b").Reset(e.ctx))
			<-ctx.Done()
			return nil
		}), holdfast.ErrLostAfterSuccess)
		e.untilClean()
	})
}

func TestALostLockAllLeaseRunsOutWithoutARelease(t *testing.T) {
	each(t, func(e env) {
		f := e.open()
		lease := e.held(f.LockAll(e.ctx, []string{"a", "b"}, holdfast.WithTTL(ttl)))
		require.NoError(e, f.Mutex("a").Release(e.ctx, lease.ID()))
		e.held(f.Mutex("b").Lock(e.ctx, holdfast.WithWait(ttl+slack)))
	})
}

func TestLockAllTakesAllOrNone(t *testing.T) {
	each(t, func(e env) {
		f := e.open()
		holder := e.held(f.Mutex("b").Lock(e.ctx, holdfast.WithOwner("other")))
		_, err := f.LockAll(e.ctx, []string{"a", "b", "c"}, holdfast.WithWait(ttl/3))
		assert.ErrorIs(e, err, context.DeadlineExceeded)
		assert.ErrorContains(e, err, `"b" is held by "other"`)
		e.release(holder)
		e.untilClean()

		many := make([]string, 1001)
		for i := range many {
			many[i] = fmt.Sprint(i)
		}
		for want, names := range map[string][]string{"no names": nil, "name is empty": {"a", ""}, "1001 names are over the limit of 1000": many} {
			_, err := f.LockAll(e.ctx, names)
			assert.ErrorContains(e, err, want)
		}
		assert.Empty(e, e.traces())
	})
}

func TestLockAllStartsOverAfterALossAndCountsAFixedTTLFromTheEnd(t *testing.T) {
	each(t, func(e env) {
		f := e.open()
		holder := e.held(f.Mutex("b").Lock(e.ctx))
		done := e.start(func() (*holdfast.Lease, error) {
			return f.LockAll(e.ctx, []string{"a", "b"}, holdfast.WithFixedTTL(ttl))
		})
		e.untilWaiting(f.Mutex("b"), 1)
		time.Sleep(ttl + ttl/2)
		assert.Equal(e, 1, e.status(f.Mutex("a")).Holding)
		require.NoError(e, f.Mutex("a").Reset(e.ctx))

		released := time.Now()
		e.release(holder)
		lease := e.granted(done)
		assert.Equal(e, lease.Token(), e.status(f.Mutex("a")).Holders[0].Token)
		assert.InDelta(e, ttl+slack/2, e.lost(lease).Sub(released), float64(slack/2+50*time.Millisecond))
	})
}

func TestCallersThatListNamesInDifferentOrdersNeverDeadlock(t *testing.T) {
	each(t, func(e env) {
		inside := map[string]*atomic.Int32{"a": {}, "b": {}, "c": {}}
		var callers sync.WaitGroup
		for _, names := range [][]string{{"a", "b"}, {"b", "a"}, {"c", "b", "a"}, {"b", "c"}, {"c", "a"}} {
			f := e.open()
			callers.Go(func() {
				for range 10 {
					assert.NoError(e, f.DoAll(e.ctx, names, func(context.Context) error {
						for _, name := range names {
							defer inside[name].Add(-1)
							assert.EqualValues(e, 1, inside[name].Add(1))
						}
						time.Sleep(time.Millisecond)
						return nil
					}))
				}
			})
		}
		callers.Wait()
		assert.Empty(e, e.traces())
	})
}

func TestLockAllTakesAThousandNames(t *testing.T) {
	testserver.EachReal(t, inTurn(func(e env) {
		names := make([]string, 1000)
		for i := range names {
			names[i] = fmt.Sprint(i)
		}
		given := slices.Clone(names)
		lease := e.held(e.open().LockAll(e.ctx, given))
		assert.Len(e, lease.Tokens(), len(names))
		assert.Equal(e, names, given)
		e.release(lease)
		assert.Empty(e, e.traces())
	}))
}
