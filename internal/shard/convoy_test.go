package shard

import (
	"bytes"
	"cmp"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testserver"
)

// through returns a client whose requests pass the filter on their way to addr.
func through(t *testing.T, addr string, options redis.Options, filter func(request []byte) bool) *redis.Client {
	options.Addr = testserver.NewProxy(t, addr,
		func(_ *testserver.Link, request []byte) bool { return filter(request) },
		func(*testserver.Link, []byte) bool { return true }).Addr
	options.ReadTimeout = cmp.Or(options.ReadTimeout, time.Minute)
	rdb := redis.NewClient(&options)
	t.Cleanup(func() { _ = rdb.Close() })
	return rdb
}

func script(source string, w wait) *trip {
	return &trip{args: []any{"eval", source, 1, "key"}, wait: w}
}

// together has the trips join a full road, one after another, and then frees it.
func together(t *testing.T, node *redis.Client, trips ...*trip) {
	r := &road{underWay: steadySlots}
	c := Convoys{roads: map[*redis.Client]*road{node: r}}
	var members sync.WaitGroup
	for i, member := range trips {
		members.Go(func() { c.join(t.Context(), node, member) })
		require.Eventually(t, func() bool {
			c.mu.Lock()
			defer c.mu.Unlock()
			return len(r.waiting) == i+1
		}, time.Minute, time.Millisecond)
	}
	for range steadySlots {
		c.leave(node, r)
	}
	members.Wait()
	require.Eventually(t, func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return len(c.roads) == 0
	}, time.Minute, time.Millisecond)
}

func TestThoseWhoWaitGoTogetherAndFailAlone(t *testing.T) {
	testserver.EachReal(t, func(t *testing.T, server *testserver.Server) {
		var requests atomic.Int64
		node := through(t, server.Addr, redis.Options{}, func(request []byte) bool {
			if bytes.Contains(request, []byte("eval")) {
				requests.Add(1)
			}
			return true
		})
		a, bad, b := script("return 'a'", wait{}), script("return redis.error_reply('MOVED 1 :2')", wait{}), script("return 'b'", wait{})
		together(t, node, a, bad, b)

		assert.Equal(t, []string{"a", "b"}, []string{a.result, b.result})
		require.NoError(t, a.err)
		require.NoError(t, b.err)
		require.ErrorContains(t, bad.err, "MOVED")
		assert.EqualValues(t, 1, requests.Load())
	})
}

func TestConvoyWaitsForAsManyReplicasAsAnyMemberNeeds(t *testing.T) {
	testserver.EachProgram(t, func(t *testing.T, p testserver.Program) {
		group, err := p.StartGroup(t.Context(), 1, testserver.Config{})
		require.NoError(t, err)
		defer group.Stop()
		const write = "return redis.call('SET', KEYS[1], '1').ok"
		binding := script(write, wait{1, 20 * time.Second})
		together(t, through(t, group.Nodes[0].Addr, redis.Options{}, func([]byte) bool { return true }),
			script(write, wait{}), binding, script(write, wait{}))

		require.NoError(t, binding.err)
		assert.Equal(t, 1, binding.acks)
	})
}

func TestConvoysOnDeadConnectionsGiveWay(t *testing.T) {
	testserver.EachReal(t, func(t *testing.T, server *testserver.Server) {
		swallowed := make(chan struct{}, steadySlots)
		node := through(t, server.Addr, redis.Options{}, func(request []byte) bool {
			doomed := bytes.Contains(request, []byte("doomed"))
			if doomed {
				swallowed <- struct{}{}
			}
			return !doomed
		})
		var c Convoys
		var members sync.WaitGroup
		defer members.Wait()
		defer node.Close()
		for range steadySlots {
			members.Go(func() { c.join(t.Context(), node, script("return 'doomed'", wait{})) })
			<-swallowed
		}

		next, began := script("return 'next'", wait{}), time.Now()
		c.join(t.Context(), node, next)
		assert.Equal(t, "next", next.result)
		assert.Less(t, time.Since(began), patience)
	})
}
