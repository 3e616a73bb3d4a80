package test_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/testserver"
)

func TestShutdownWaitsForHolders(t *testing.T) {
	each(t, func(e env) {
		f := e.open(holdfast.WithTTL(ttl))
		m := f.Mutex("m")
		lease := e.held(m.Lock(e.ctx))
		wait, observer := e.enqueue(m), e.observe(m)

		done := background(func() error { return f.Shutdown(e.ctx) })
		require.ErrorIs(e, receive(e, wait).err, holdfast.ErrClosed)
		require.ErrorIs(e, receive(e, observer), holdfast.ErrClosed)
		_, err := f.Mutex("other").TryLock(e.ctx)
		require.ErrorIs(e, err, holdfast.ErrClosed)

		time.Sleep(ttl + ttl/2)
		assert.Empty(e, done)
		require.NoError(e, lease.Extend(e.ctx, time.Second))
		e.release(lease)
		require.NoError(e, receive(e, done))
		assert.Empty(e, e.traces())
	})
}

func TestShutdownGivesUpWithItsContext(t *testing.T) {
	each(t, func(e env) {
		f := e.open()
		lease := e.held(f.Mutex("m").Lock(e.ctx))
		ctx, cancel := context.WithTimeout(e.ctx, 50*time.Millisecond)
		defer cancel()
		require.ErrorIs(e, f.Shutdown(ctx), context.DeadlineExceeded)
		e.lost(lease)
	})
}

func TestCloseFreesNothingUnderARunningHolder(t *testing.T) {
	each(t, func(e env) {
		f, other := e.open(), e.open()
		stubborn := e.held(f.Mutex("stubborn").Lock(e.ctx))
		inside := make(chan struct{})
		heedful := background(func() error {
			return f.Mutex("heedful").Do(e.ctx, func(ctx context.Context) error { close(inside); <-ctx.Done(); return ctx.Err() })
		})
		receive(e, inside)
		wait := e.enqueue(f.Mutex("stubborn"))

		require.NoError(e, f.Close())
		e.lost(stubborn)
		require.ErrorIs(e, context.Cause(stubborn.Context()), holdfast.ErrClosed)
		require.ErrorIs(e, receive(e, wait).err, holdfast.ErrClosed)
		require.ErrorIs(e, receive(e, heedful), holdfast.ErrLost)
		status := e.status(other.Mutex("stubborn"))
		assert.Equal(e, []int{1, 0}, []int{status.Holding, status.Waiting})
		assert.Equal(e, 0, e.status(other.Mutex("heedful")).Holding)
	})
}

func TestFixedLeaseOutlivesItsFactory(t *testing.T) {
	each(t, func(e env) {
		f := e.open()
		lease := e.held(f.Mutex("m").Lock(e.ctx, holdfast.WithFixedTTL(time.Hour)))
		require.NoError(e, f.Shutdown(e.ctx))
		assert.NoError(e, e.open().Mutex("m").Release(e.ctx, lease.ID()))
	})
}

func TestClosedFactoryRefusesEverythingAndSparesItsClient(t *testing.T) {
	each(t, func(e env) {
		rdb := e.redis()
		f := e.use(holdfast.New(e.ctx, rdb))
		require.NoError(e, f.Close())
		require.NoError(e, f.Shutdown(e.ctx))
		require.NoError(e, rdb.Ping(e.ctx).Err())

		m := f.Mutex("m")
		_, lockErr := m.Lock(e.ctx)
		_, statusErr := m.Status(e.ctx)
		_, subscribeErr := f.Subscribe(e.ctx)
		var watchErr error
		for _, watchErr = range m.WatchStatus(e.ctx) {
			require.Error(e, watchErr)
		}
		lead := m.Lead(e.ctx, func(context.Context) error { return nil })
		for _, err := range []error{lockErr, statusErr, subscribeErr, watchErr, lead, m.Observe(e.ctx), m.Reset(e.ctx)} {
			assert.ErrorIs(e, err, holdfast.ErrClosed)
		}
	})
}

func TestCloseIsQuickDuringAnOutage(t *testing.T) {
	faulty(t, func(e env, p *proxy, f *holdfast.Factory) {
		e.subscribe(f)
		lease := e.held(f.Mutex("held").Lock(e.ctx))
		p.Set(testserver.Silent)
		wait := e.start(func() (*holdfast.Lease, error) { return f.Mutex("m").Lock(e.ctx) })
		release := background(func() error { return lease.Release(e.ctx) })
		time.Sleep(ttl / 3)

		start := time.Now()
		require.NoError(e, f.Close())
		assert.Less(e, time.Since(start), 1200*time.Millisecond+slack)
		require.ErrorIs(e, receive(e, wait).err, holdfast.ErrClosed)
		assert.Error(e, receive(e, release))
	})
}

func TestNoGoroutineIsLeftAfterClose(t *testing.T) {
	for _, p := range testserver.Installed() {
		t.Run(p.Name, func(t *testing.T) { closeLeavesNoGoroutine(newEnv(t, testserver.Use(t)(p.Start()))) })
	}
	closeLeavesNoGoroutine(newEnv(t, testserver.Use(t)(testserver.StartEmbedded())))
}

func closeLeavesNoGoroutine(e env) {
	defer goleak.VerifyNone(e, goleak.IgnoreCurrent())
	f := e.open(holdfast.WithTTL(ttl))
	m := f.Mutex("m")
	e.held(m.Lock(e.ctx)).Context()
	e.enqueue(m)
	e.observe(m)
	e.subscribe(f)
	e.subscribe(f, "m", "n")
	time.Sleep(ttl / 2)
	require.NoError(e, f.Close())
}
