package jobs_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/outbox"
)

func (e env) within(d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(e.ctx, d)
	e.Cleanup(cancel)
	return ctx
}

func TestCloseWaitsForHandlersAndLeavesNothingBehind(t *testing.T) {
	each(t, func(e env) {
		box := e.box()
		d := outbox.Define(box, keyed)
		calls := e.puppet(d)
		starting, started := context.WithCancel(e.ctx)
		require.NoError(e, box.Start(starting))
		started() // which bounds only the start
		e.enqueue(d, key(0, "k"))
		running := e.expect(calls, 0)

		closed := make(chan error, 1)
		go func() { closed <- box.Close(e.ctx) }()
		silence(e, closed)
		e.enqueue(d, task{N: 1}) // as a handler might
		silence(e, calls)
		require.NoError(e, running.ctx.Err())
		running.end <- nil
		require.NoError(e, receive(e, closed))

		assert.Equal(e, outbox.Stats{Completed: 1, Due: 1}, e.stats("keyed"))
		for _, table := range []string{"holdfast_keys", "holdfast_workers", "holdfast_handlers"} {
			assert.Equal(e, "0", e.count(table), table)
		}
		assert.NoError(e, box.Close(e.ctx))
	})
}

func TestDeploysCostALongJobNothing(t *testing.T) {
	each(t, func(e env) {
		long := keyed
		long.MaxAttempts = 1
		e.enqueue(outbox.Define(e.box(), long), key(0, "k"))
		for range 4 {
			box := e.box()
			events := box.Subscribe(e.ctx)
			outbox.Define(box, long).Handle(func(ctx context.Context, _ *job) error {
				<-ctx.Done()
				return ctx.Err()
			})
			e.start(box)
			assert.Equal(e, 1, receive(e, events).Attempt)
			require.ErrorIs(e, box.Close(e.within(10*time.Millisecond)), context.DeadlineExceeded)
			assert.Equal(e, outbox.JobInterrupted, receive(e, events).Kind)
			e.untilCount("holdfast_workers", 0)
			assert.Equal(e, "1", e.count("holdfast_jobs WHERE state = 1 AND attempts = 0 AND crashes = 0"))
		}
	})
}

func TestAHandlerThatOverrunsKeepsItsKeys(t *testing.T) {
	each(t, func(e env) {
		box, other := e.box(shortTTL), e.box(shortTTL)
		d := outbox.Define(box, keyed)
		calls, otherCalls := e.puppet(d, outbox.WithTimeout(time.Millisecond)), e.puppet(outbox.Define(other, keyed))
		e.enqueueMany(d, tasks(2, "k")...)
		e.start(box)
		stubborn := e.expect(calls, 0)
		receive(e, stubborn.ctx.Done())
		e.start(other)

		assert.ErrorContains(e, box.Close(e.within(time.Millisecond)), "1 jobs still run")
		time.Sleep(ttl)
		silence(e, otherCalls)

		stubborn.end <- context.Canceled
		again := e.expect(otherCalls, 0)
		assert.Equal(e, 1, again.Attempt)
		again.end <- nil
		e.expect(otherCalls, 1)
		e.untilCount("holdfast_workers", 1)
	})
}

func TestDrainRunsWhatIsDueAndWhatThatAdds(t *testing.T) {
	each(t, func(e env) {
		box := e.box(noPoll)
		d, unhinted := outbox.Define(box, keyed), outbox.Define(e.box(), keyed)
		d.Handle(func(ctx context.Context, j *job) (err error) {
			switch n := j.Payload.N; {
			case n == 0:
				return outbox.RetryAfter(time.Hour, assert.AnError)
			case n < 5:
				_, err = unhinted.Enqueue(ctx, outbox.NoTx, key(n+1, "k"))
			}
			return err
		})
		e.enqueueMany(d, tasks(2, "k")...)
		e.drain(box, 5, 0)
		assert.Equal(e, outbox.Stats{Completed: 5, Delayed: 1}, e.stats("keyed"))
		assert.Equal(e, "0", e.count("holdfast_workers"))
	})
}
