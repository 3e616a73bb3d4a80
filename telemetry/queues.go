package telemetry

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"

	"github.com/holdfast/holdfast/outbox"
)

const (
	// patience is how long collections wait for a count, before they make do with the one before.
	patience = time.Second
	// longestCount is how long a count may take before it has failed.
	longestCount = 30 * time.Second
)

// WatchQueues reports the depth of box's queues and the age of their oldest due jobs, until stop is called.
//
// The figures are those of all processes, and counting reads every job, so call it in one process or a few.
// A collection waits a second at most for the database. After a failed count the figures are left out.
func WatchQueues(box *outbox.Box, options ...Option) (stop func()) {
	if box == nil {
		otel.Handle(errors.New("telemetry: the Box to watch is nil"))
		return func() {}
	}
	q := &queues{config: newConfig(options), box: box}
	q.life, q.end = context.WithCancel(context.Background())
	meter := q.meter()
	q.depth = reported(meter.Int64ObservableGauge("holdfast.queue.depth",
		metric.WithUnit("{job}"), metric.WithDescription("Unfinished jobs, over all processes.")))
	q.oldest = reported(meter.Float64ObservableGauge("holdfast.queue.oldest_due.age",
		metric.WithUnit("s"), metric.WithDescription("How long the oldest job that is due or parked has been due.")))
	registration := reported(meter.RegisterCallback(q.observe, q.depth, q.oldest))

	return sync.OnceFunc(func() {
		q.mu.Lock()
		q.end()
		q.mu.Unlock()
		if registration != nil {
			reported(registration, registration.Unregister())
		}
		q.counting.Wait()
	})
}

type queues struct {
	config
	box    *outbox.Box
	depth  metric.Int64ObservableGauge
	oldest metric.Float64ObservableGauge

	life     context.Context
	end      context.CancelFunc
	counting sync.WaitGroup

	mu      sync.Mutex
	stats   map[string]outbox.Stats // of the last count, or nil if that failed
	counted time.Time               // when it ended
	pending context.Context         // while a count is under way; it ends when that is not worth waiting for
}

// observe returns no error, since that would stop the export of all other metrics too.
func (q *queues) observe(ctx context.Context, o metric.Observer) error {
	if pending := q.refresh(); pending != nil {
		wait := patience
		if deadline, ok := ctx.Deadline(); ok {
			wait = time.Until(deadline) / 2 // a collection that runs out of time is lost whole
		}
		select {
		case <-pending.Done():
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
	q.mu.Lock()
	stats := q.stats
	q.mu.Unlock()
	for name, s := range stats {
		for state, jobs := range map[string]int{"due": s.Due, "delayed": s.Delayed, "parked": s.Parked, "running": s.Running} {
			o.ObserveInt64(q.depth, int64(jobs), metric.WithAttributes(q.queue(name, keyJobState.String(state))...))
		}
		o.ObserveFloat64(q.oldest, s.OldestDue.Seconds(), metric.WithAttributes(q.queue(name)...))
	}
	return nil
}

// refresh starts a count, unless one is under way or the last is fresh. It returns q.pending.
func (q *queues) refresh() context.Context {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.pending == nil && q.life.Err() == nil && time.Since(q.counted) >= q.statsInterval {
		pending, done := context.WithTimeout(q.life, patience)
		q.pending = pending
		q.counting.Go(func() {
			defer done()
			q.count()
		})
	}
	return q.pending
}

func (q *queues) count() {
	ctx, cancel := context.WithTimeout(q.life, longestCount)
	defer cancel()
	stats, err := q.box.Stats(ctx)
	if err != nil && q.life.Err() == nil {
		otel.Handle(fmt.Errorf("telemetry: cannot count the jobs: %w", err))
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.stats, q.counted, q.pending = stats, time.Now(), nil
}
