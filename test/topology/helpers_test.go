package topology_test

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/shard"
	"github.com/holdfast/holdfast/internal/testserver"
)

// patience bounds every wait for something that must happen.
const patience = 40 * time.Second

// env is one test on one program.
type env struct {
	*testing.T
	ctx     context.Context
	program testserver.Program

	readTimeout time.Duration // of borrowed Cluster clients, if not go-redis's default
}

func newEnv(t *testing.T, p testserver.Program) env {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 4*patience)
	t.Cleanup(cancel)
	return env{T: t, ctx: ctx, program: p}
}

// onEach runs test on every installed program, beside other tests.
func onEach(t *testing.T, test func(env)) {
	t.Parallel()
	testserver.EachProgram(t, func(t *testing.T, p testserver.Program) { test(newEnv(t, p)) })
}

// onOne runs test on the nth installed program, counting round, beside other tests.
func onOne(t *testing.T, n int, test func(env)) {
	t.Parallel()
	programs := testserver.Installed()
	if len(programs) == 0 {
		testserver.Missing(t, "redis-server or valkey-server")
	}
	p := programs[n%len(programs)]
	t.Run(p.Name, func(t *testing.T) { test(newEnv(t, p)) })
}

// must returns the result of a call that must succeed, as in must(call())(e).
func must[T any](value T, err error) func(env) T {
	return func(e env) T {
		e.Helper()
		require.NoError(e, err)
		return value
	}
}

func (e env) use(f *holdfast.Factory, err error) *holdfast.Factory {
	e.Helper()
	require.NoError(e, err)
	e.Cleanup(func() { assert.NoError(e, f.Close()) })
	return f
}

// held takes the result of an acquire that must succeed.
func (e env) held(lease *holdfast.Lease, err error) *holdfast.Lease {
	e.Helper()
	require.NoError(e, err)
	e.Cleanup(func() { _ = lease.Release(e.ctx) }) // spares Close its wait
	return lease
}

func (e env) until(what string, condition func() bool) {
	e.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(20 * time.Millisecond) {
		require.True(e, time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}

func (e env) timed(what string, fn func()) {
	e.Helper()
	start := time.Now()
	fn()
	e.Logf("%s took %v", what, time.Since(start).Round(10*time.Millisecond))
}

// freeze stops a node without closing its connections, as when its machine goes away.
func (e env) freeze(n *testserver.Node) {
	if runtime.GOOS == "windows" {
		e.Skip("Windows cannot pause a process")
	}
	require.NoError(e, n.Pause())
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

// outcome is the result of an acquire in the background.
type outcome struct {
	lease *holdfast.Lease
	err   error
}

func (e env) start(acquire func() (*holdfast.Lease, error)) <-chan outcome {
	done := make(chan outcome, 1)
	go func() {
		lease, err := acquire()
		done <- outcome{lease, err}
	}()
	return done
}

// enqueue starts a Lock and returns once it is in the queue.
func (e env) enqueue(m *holdfast.Mutex) <-chan outcome {
	e.Helper()
	before := must(m.Status(e.ctx))(e).Waiting
	done := e.start(func() (*holdfast.Lease, error) { return m.Lock(e.ctx) })
	e.until("the waiter is in the queue", func() bool { return must(m.Status(e.ctx))(e).Waiting > before })
	return done
}

func (e env) granted(done <-chan outcome) *holdfast.Lease {
	e.Helper()
	o := receive(e, done)
	return e.held(o.lease, o.err)
}

var onCluster = shard.Layout{Prefix: "holdfast", Shards: 64}

// nameOn returns a name that starts with stem, for a lock that a Cluster keeps in the given shard.
func nameOn(index int, stem string) string {
	for i := 0; ; i++ {
		if name := fmt.Sprint(stem, i); onCluster.Index(shard.Escape(name)) == index {
			return name
		}
	}
}

func (e env) slotOf(c cluster, index int) int {
	return int(must(c.Primaries(e.ctx)[0].Client.ClusterKeySlot(e.ctx, onCluster.Keys(index)[0]).Result())(e))
}

func (e env) homeOf(c cluster, index int) *testserver.Node {
	return must(c.Owner(e.ctx, e.slotOf(c, index)))(e)
}

// shardWhere returns the first shard after 0 whose primary is, or is not, that of shard 0.
func (e env) shardWhere(c cluster, together bool) (index int) {
	for index = 1; (e.homeOf(c, index) == e.homeOf(c, 0)) != together; {
		index++
	}
	return index
}
