package jobs_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast/holdfast/outbox"
)

// inOrder returns the numbers of the jobs that have run, as they ran.
func inOrder(ran <-chan *job) (list []int) {
	for range len(ran) {
		list = append(list, (<-ran).Payload.N)
	}
	return list
}

func TestHigherPrioritiesStartFirstOverAllNames(t *testing.T) {
	each(t, func(e env) {
		box := e.box(outbox.WithConcurrency(1))
		ran := make(chan *job, 10)
		define := func(s spec) *jobs {
			d := outbox.Define(box, s)
			d.Handle(func(_ context.Context, j *job) error { ran <- j; return nil })
			return d
		}
		usual, urgent, withKeys := define(plain), define(spec{Name: "urgent", Priority: outbox.High}), define(keyed)
		e.enqueue(usual, key(6), outbox.WithPriority(outbox.Low))
		e.enqueue(urgent, key(5), outbox.WithPriority(-1))
		e.enqueue(usual, key(4))
		e.enqueue(withKeys, key(3, "k"), outbox.WithPriority(1))
		e.enqueue(usual, key(2), outbox.WithPriority(99), outbox.WithJobID("2"))
		e.enqueueMany(urgent, key(0), key(1))
		e.drain(box, 7, 0)
		assert.Equal(e, outbox.High, (<-ran).Priority)
		assert.Equal(e, []int{1, 2, 3, 4, 5, 6}, inOrder(ran))
	})
}

func TestAKeyGoesToTheHighestPriorityThatIsDue(t *testing.T) {
	each(t, func(e env) {
		box := e.box(noSweep)
		d := outbox.Define(box, keyed)
		calls := e.puppet(d)
		e.enqueueMany(d, key(0, "k"), key(3, "k"), key(4, "k"))
		e.start(box)
		holder := e.expect(calls, 0)
		e.enqueue(d, key(9, "k"), outbox.WithPriority(outbox.High), outbox.WithDelay(time.Hour))
		e.enqueue(d, key(5, "k"), outbox.WithPriority(outbox.Low))
		e.enqueue(d, key(2, "k"), outbox.WithPriority(1))
		e.enqueue(d, key(1, "k"), outbox.WithPriority(2))
		e.untilStats("keyed", outbox.Stats{Running: 1, Parked: 5, Delayed: 1})
		for n := 1; n <= 5; n++ {
			holder.end <- nil
			holder = e.expect(calls, n)
		}
	})
}

func TestARetryKeepsItsPriority(t *testing.T) {
	each(t, func(e env) {
		box := e.box(outbox.WithConcurrency(1), noPoll)
		d := outbox.Define(box, plain)
		calls := e.puppet(d)
		e.start(box)
		e.enqueue(d, key(0), outbox.WithPriority(7))
		e.expect(calls, 0).end <- outbox.RetryAfter(10*time.Millisecond, nil)
		assert.Equal(e, outbox.Priority(7), e.expect(calls, 0).Priority)
	})
}

func TestAFloodDoesNotStarveANameOfEqualPriority(t *testing.T) {
	each(t, func(e env) {
		box := e.box(outbox.WithConcurrency(2))
		flood, trickle := outbox.Define(box, spec{Name: "flood", Priority: 5}), outbox.Define(box, spec{Name: "trickle", Priority: 5})
		var flooded atomic.Int32
		flood.Handle(func(context.Context, *job) error {
			flooded.Add(1)
			time.Sleep(5 * time.Millisecond)
			return nil
		})
		ran := record(trickle)
		e.enqueueMany(flood, tasks(2000)...)
		e.enqueueMany(trickle, tasks(5)...)
		e.start(box)
		for range 5 {
			receive(e, ran)
		}
		assert.Less(e, flooded.Load(), int32(1000))
	})
}

func TestAHigherPriorityLeavesTheSlotsThatItCannotUse(t *testing.T) {
	each(t, func(e env) {
		box := e.box(outbox.WithConcurrency(4), noPoll)
		urgent, usual := outbox.Define(box, spec{Name: "urgent", Priority: outbox.High}), outbox.Define(box, plain)
		greedy := outbox.Define(box, spec{Name: "greedy", Priority: outbox.High})
		urgents, usuals, greedies := e.puppet(urgent, outbox.WithConcurrency(1)), e.puppet(usual), e.puppet(greedy)
		e.enqueueMany(usual, tasks(5)...)
		e.enqueueMany(urgent, tasks(5)...)
		e.enqueueMany(greedy, tasks(3)...)
		e.start(box)
		receive(e, urgents)
		receive(e, greedies)
		receive(e, greedies)
		last := receive(e, greedies)
		assert.Empty(e, usuals)
		last.end <- nil
		receive(e, usuals)
	})
}
