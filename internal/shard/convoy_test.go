package shard

import (
	"bytes"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testserver"
)

// jam is a node whose road is full: two convoys are held up on it.
type jam struct {
	Convoys
	t        *testing.T
	node     *redis.Client
	proxy    *testserver.Proxy
	clear    func()
	requests atomic.Int64 // that have a script in them
	trips    sync.WaitGroup
}

func newJam(t *testing.T, server *testserver.Server) *jam {
	cleared := make(chan struct{})
	j := &jam{t: t, clear: sync.OnceFunc(func() { close(cleared) })}
	j.proxy = testserver.NewProxy(t, server.Addr, func(_ *testserver.Link, request []byte) bool {
		if bytes.Contains(request, []byte("eval")) {
			j.requests.Add(1)
			<-cleared
		}
		return true
	}, func(*testserver.Link, []byte) bool { return true })
	j.node = redis.NewClient(&redis.Options{Addr: j.proxy.Addr, ReadTimeout: time.Minute})
	t.Cleanup(func() { j.clear(); _ = j.node.Close() })

	for range steadySlots {
		j.start("return 'first'", wait{})
	}
	require.Eventually(t, func() bool { return j.requests.Load() == steadySlots }, time.Minute, time.Millisecond)
	return j
}

func (j *jam) start(script string, w wait) *trip {
	t := &trip{args: []any{"eval", script, 1, "key"}, wait: w}
	j.trips.Go(func() { j.join(j.t.Context(), j.node, t) })
	return t
}

func (j *jam) awaitWaiting(n int) {
	require.Eventually(j.t, func() bool {
		j.mu.Lock()
		defer j.mu.Unlock()
		return len(j.roads[j.node].waiting) == n
	}, time.Minute, time.Millisecond)
}

func TestThoseWhoWaitGoTogetherAndFailAlone(t *testing.T) {
	testserver.EachReal(t, func(t *testing.T, server *testserver.Server) {
		j := newJam(t, server)
		a, bad, b := j.start("return 'a'", wait{}), j.start("return redis.error_reply('MOVED 1 :2')", wait{}), j.start("return 'b'", wait{})
		j.awaitWaiting(3)
		j.clear()
		j.trips.Wait()

		assert.Equal(t, []string{"a", "b"}, []string{a.result, b.result})
		require.NoError(t, a.err)
		require.NoError(t, b.err)
		require.ErrorContains(t, bad.err, "MOVED")
		assert.EqualValues(t, steadySlots+1, j.requests.Load())
		assert.Empty(t, j.roads)
	})
}

func TestConvoyWaitsForAsManyReplicasAsAnyMemberNeeds(t *testing.T) {
	testserver.EachProgram(t, func(t *testing.T, p testserver.Program) {
		group, err := p.StartGroup(t.Context(), 1, testserver.Config{})
		require.NoError(t, err)
		defer group.Stop()
		j := newJam(t, &testserver.Server{Addr: group.Nodes[0].Addr})
		const write = "return redis.call('SET', KEYS[1], '1').ok"
		j.start(write, wait{})
		j.awaitWaiting(1)
		binding := j.start(write, wait{1, 20 * time.Second})
		j.awaitWaiting(2)
		j.start(write, wait{})
		j.awaitWaiting(3)
		j.clear()
		j.trips.Wait()

		require.NoError(t, binding.err)
		assert.Equal(t, 1, binding.acks)
	})
}

func TestThoseWhoWaitForALostNodeFailWithoutTryingIt(t *testing.T) {
	testserver.EachReal(t, func(t *testing.T, server *testserver.Server) {
		j := newJam(t, server)
		late := j.start("return 'late'", wait{})
		j.awaitWaiting(1)
		j.proxy.Set(testserver.Passing) // which breaks the connections, and would let a new one through
		j.clear()
		j.trips.Wait()

		require.ErrorIs(t, Classify(late.err), ErrUnavailable)
		assert.EqualValues(t, steadySlots, j.requests.Load())
		assert.Empty(t, j.roads)
	})
}
