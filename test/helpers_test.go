package test_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/testserver"
)

const (
	// ttl is short enough to wait out, and long enough to stay renewed on a busy machine.
	ttl = 900 * time.Millisecond
	// slack is what a busy machine may add to a promised time.
	slack = 700 * time.Millisecond
	// patience bounds every wait for something that must happen.
	patience = 20 * time.Second
)

// env is one test on one server.
type env struct {
	*testing.T
	ctx    context.Context
	server *testserver.Server
}

// each runs test on every server, beside other tests.
func each(t *testing.T, test func(env)) {
	t.Parallel()
	testserver.Each(t, inEnv(test))
}

func inEnv(test func(env)) func(*testing.T, *testserver.Server) {
	return func(t *testing.T, server *testserver.Server) { test(newEnv(t, server)) }
}

// inTurn is inEnv for a test that keeps the machine busy: it runs on one server at a time.
func inTurn(test func(env)) func(*testing.T, *testserver.Server) {
	var turn sync.Mutex
	return func(t *testing.T, server *testserver.Server) {
		turn.Lock()
		t.Cleanup(turn.Unlock)
		test(newEnv(t, server))
	}
}

func newEnv(t *testing.T, server *testserver.Server) env {
	ctx, cancel := context.WithTimeout(t.Context(), 6*patience)
	t.Cleanup(cancel)
	return env{T: t, ctx: ctx, server: server}
}

// open returns a new client of the server.
func (e env) open(options ...holdfast.FactoryOption) *holdfast.Factory {
	e.Helper()
	return e.use(holdfast.Open(e.ctx, e.server.URL(), options...))
}

func (e env) use(f *holdfast.Factory, err error) *holdfast.Factory {
	e.Helper()
	require.NoError(e, err)
	e.Cleanup(func() { assert.NoError(e, f.Close()) })
	return f
}

func (e env) redis() *redis.Client {
	rdb := redis.NewClient(&redis.Options{Addr: e.server.Addr})
	e.Cleanup(func() { _ = rdb.Close() })
	return rdb
}

// held takes the result of an acquire that must succeed.
func (e env) held(lease *holdfast.Lease, err error) *holdfast.Lease {
	e.Helper()
	require.NoError(e, err)
	e.Cleanup(func() { _ = lease.Release(e.ctx) }) // spares Close its wait
	return lease
}

func (e env) release(lease *holdfast.Lease) {
	e.Helper()
	require.NoError(e, lease.Release(e.ctx))
}

type anyLock interface {
	Status(context.Context) (holdfast.Status, error)
}

func (e env) status(lock anyLock) holdfast.Status {
	e.Helper()
	status, err := lock.Status(e.ctx)
	require.NoError(e, err)
	return status
}

func (e env) until(what string, condition func() bool) {
	e.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(5 * time.Millisecond) {
		require.True(e, time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}

func (e env) untilWaiting(lock anyLock, n int) {
	e.Helper()
	e.until("the queue has its length", func() bool { return e.status(lock).Waiting == n })
}

// outcome is the result of an acquire in the background.
type outcome struct {
	lease *holdfast.Lease
	err   error
	at    time.Time
}

func (e env) start(acquire func() (*holdfast.Lease, error)) <-chan outcome {
	done := make(chan outcome, 1)
	go func() {
		lease, err := acquire()
		done <- outcome{lease, err, time.Now()}
	}()
	return done
}

// enqueue starts a Lock and returns once it is in the queue.
func (e env) enqueue(m *holdfast.Mutex, options ...holdfast.Option) <-chan outcome {
	e.Helper()
	before := e.status(m).Waiting
	done := e.start(func() (*holdfast.Lease, error) { return m.Lock(e.ctx, options...) })
	e.untilWaiting(m, before+1)
	return done
}

func (e env) enqueuePermits(s *holdfast.Semaphore, permits int, options ...holdfast.Option) <-chan outcome {
	e.Helper()
	before := e.status(s).Waiting
	done := e.start(func() (*holdfast.Lease, error) { return s.Acquire(e.ctx, permits, options...) })
	e.untilWaiting(s, before+1)
	return done
}

func (e env) granted(done <-chan outcome) *holdfast.Lease {
	e.Helper()
	o := receive(e, done)
	return e.held(o.lease, o.err)
}

func background(fn func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- fn() }()
	return done
}

func receive[T any](e env, ch <-chan T) (value T) {
	e.Helper()
	select {
	case value = <-ch:
	case <-time.After(patience):
		require.FailNow(e, "nothing was received")
	}
	return value
}

// lost waits for a lease to be lost, and returns when that was.
func (e env) lost(lease *holdfast.Lease) time.Time {
	e.Helper()
	receive(e, lease.Context().Done())
	require.ErrorIs(e, context.Cause(lease.Context()), holdfast.ErrLost)
	return time.Now()
}

func (e env) subscribe(f *holdfast.Factory, names ...string) <-chan holdfast.Event {
	e.Helper()
	sub, err := f.Subscribe(e.ctx, names...)
	require.NoError(e, err)
	return sub.Events()
}

// traces returns all that Redis stores for particular locks, leaving out the shard's own records.
func (e env) traces() (found []string) {
	e.Helper()
	rdb := e.redis()
	defer rdb.Close()
	keys, err := rdb.Keys(e.ctx, "*").Result()
	require.NoError(e, err)
	for _, key := range keys {
		entries := []string{key}
		switch key {
		case "holdfast:{0}:state":
			entries, err = rdb.HKeys(e.ctx, key).Result()
		case "holdfast:{0}:due", "holdfast:{0}:index":
			entries, err = rdb.ZRange(e.ctx, key, 0, -1).Result()
		}
		require.NoError(e, err)
		for _, entry := range entries {
			if !strings.HasPrefix(entry, "#") || slices.Contains([]string{"#T", "#C", "#R"}, entry[:min(2, len(entry))]) {
				found = append(found, key+" "+entry)
			}
		}
	}
	return found
}

func (e env) untilClean() {
	e.Helper()
	e.until("Redis has no trace of any lock", func() bool { return len(e.traces()) == 0 })
}
