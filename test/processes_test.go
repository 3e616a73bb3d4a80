package test_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/testserver"
)

func (e env) runChildren(n int, role string, number int) {
	var children []*testserver.Child
	for range n {
		children = append(children, e.spawn(role, number))
	}
	for _, c := range children {
		c.Expect("done")
	}
}

func TestSharedCounterStaysExact(t *testing.T) {
	testserver.Each(t, inTurn(func(e env) {
		const children, rounds = 4, 20
		e.runChildren(children, "count", rounds)
		count, err := e.redis().Get(e.ctx, "counter").Int()
		require.NoError(e, err)
		assert.Equal(e, children*goroutinesPerChild*rounds, count)
		assert.ElementsMatch(e, []string{"counter counter", "token token"}, e.traces())
	}))
}

func TestCapacityIsNeverExceeded(t *testing.T) {
	testserver.Each(t, inTurn(func(e env) {
		e.runChildren(4, "occupy", 20)
		var levels []int
		require.NoError(e, e.redis().SMembers(e.ctx, "levels").ScanSlice(&levels))
		assert.LessOrEqual(e, slices.Max(levels), capacity)
		assert.Greater(e, slices.Max(levels), 3, "holders never overlapped")
	}))
}

func TestPriorityHoldsAcrossProcesses(t *testing.T) {
	testserver.Each(t, inTurn(func(e env) {
		m := e.open().Mutex("m")
		lease := e.held(m.Lock(e.ctx))
		var children []*testserver.Child
		for _, priority := range []int{0, -100, 100, 7, -3} {
			children = append(children, e.spawn("queue", priority))
		}
		e.untilWaiting(m, len(children))
		e.release(lease)
		for _, c := range children {
			c.Expect("done")
		}
		assert.Equal(e, []string{"100", "7", "0", "-3", "-100"}, e.redis().LRange(e.ctx, "turns", 0, -1).Val())
	}))
}

func TestKilledHoldersAndWaitersCostOneTTL(t *testing.T) {
	testserver.Each(t, inTurn(func(e env) {
		const size = 2
		s := e.open().Semaphore("s", size)
		var children []*testserver.Child
		for range size {
			children = append(children, e.spawn("hold", size))
			children[len(children)-1].Expect("held")
		}
		for range 4 {
			children = append(children, e.spawn("crowd", size))
		}
		e.untilWaiting(s, 20)
		wait := e.enqueuePermits(s, size, holdfast.WithPriority(holdfast.Low))

		for _, c := range slices.Backward(children) {
			c.Kill()
		}
		killed := time.Now()
		o := receive(e, wait)
		e.release(e.held(o.lease, o.err))
		assert.WithinRange(e, o.at, killed.Add(crashTTL/4), killed.Add(crashTTL+slack))
		assert.Empty(e, e.traces())
	}))
}
