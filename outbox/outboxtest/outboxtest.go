// Package outboxtest helps to test code that uses an outbox: it shows what was enqueued, and
// runs jobs without waiting for their time. It reads and changes whole tables, so give it a test database.
package outboxtest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast/holdfast/internal/store"
	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/outbox/internal/access"
)

// Job is a job that has not finished.
type Job[T any] struct {
	Payload T

	ID        int64
	JobID     string
	MutexKeys []string
	Priority  outbox.Priority
	Metadata  outbox.Metadata
	// Delay is the time from its enqueueing until it is due.
	Delay time.Duration
}

// Pending returns d's unfinished jobs as tx sees them, in the order of their ids. With outbox.NoTx those are the committed ones.
func Pending[T any](ctx context.Context, d *outbox.Definition[T], tx outbox.Tx) ([]Job[T], error) {
	inside := access.Open(d)
	if inside.Err != nil {
		return nil, inside.Err
	}
	records, err := inside.Store.Live(ctx, tx, inside.Name)
	if err != nil {
		return nil, err
	}
	jobs := make([]Job[T], len(records))
	for i, r := range records {
		jobs[i] = Job[T]{
			ID: r.ID, JobID: r.JobID, MutexKeys: r.Keys, Priority: outbox.Priority(r.Priority), Metadata: r.DecodeMetadata(),
			Delay: time.UnixMicro(r.DueAt).Sub(time.UnixMicro(r.CreatedAt)),
		}
		if err := json.Unmarshal(r.Payload, &jobs[i].Payload); err != nil {
			return nil, fmt.Errorf("outboxtest: cannot decode the payload of job %d: %w", r.ID, err)
		}
	}
	return jobs, nil
}

// Enqueued calls fn, and returns the jobs of d that it added in tx, and its error. For an fn that has a transaction of
// its own, pass outbox.NoTx, and start no worker: the jobs are then those that it committed.
func Enqueued[T any](ctx context.Context, d *outbox.Definition[T], tx outbox.Tx, fn func() error) ([]Job[T], error) {
	before, err := Pending(ctx, d, tx)
	if err != nil {
		return nil, err
	}
	failure := fn()
	after, err := Pending(ctx, d, tx)
	return slices.DeleteFunc(after, func(job Job[T]) bool {
		_, old := slices.BinarySearchFunc(before, job.ID, func(other Job[T], id int64) int { return cmp.Compare(other.ID, id) })
		return old
	}), cmp.Or(failure, err)
}

// Advance brings delayed jobs, retries, rates and each schedule's next tick nearer by d, as if
// so much time had passed. The database's clock stays as it is. Follow it with the Box's Drain.
func Advance(ctx context.Context, box *outbox.Box, d time.Duration) error {
	inside := access.Open(box)
	if inside.Err != nil {
		return inside.Err
	}
	if d < 0 || d > store.Century {
		return fmt.Errorf("outboxtest: cannot advance by %v, only by 0 to 100 years", d)
	}
	defer inside.Wake()
	_, err := inside.Store.Hasten(ctx, store.Haste{Jobs: d, Rates: d, Schedules: d})
	return err
}

// mostSkips keeps Finish from going on for ever.
const mostSkips = 1000

// Finish is the Box's Drain, again and again, with each wait for a delay, a retry, a snooze or a rate skipped. Jobs keep
// their order in time. It leaves schedules and paused names alone, and gives up after 1,000 skips.
func Finish(ctx context.Context, box *outbox.Box) (total outbox.Counts, err error) {
	inside := access.Open(box)
	for range mostSkips {
		counts, err := box.Drain(ctx)
		if total.Completed, total.Failed = total.Completed+counts.Completed, total.Failed+counts.Failed; err != nil {
			return total, err
		}
		if skipped, err := skip(ctx, inside); err != nil || !skipped {
			return total, err
		}
	}
	return total, fmt.Errorf("outboxtest: jobs still wait after %d skips; does one snooze or enqueue itself for ever?", mostSkips)
}

// skip ends the next wait, and reports whether there was one.
func skip(ctx context.Context, inside *access.Inside) (bool, error) {
	if rated, err := inside.Store.Hasten(ctx, store.Haste{Rates: store.Century}); err != nil || rated {
		return rated, err
	}
	view, err := inside.Store.Look(ctx)
	ours := slices.DeleteFunc(view.Sightings, func(s store.Sighting) bool { return view.Paused[s.Name] || !inside.Handles(s.Name) })
	if err != nil || len(ours) == 0 {
		return false, err
	}
	next := slices.MinFunc(ours, func(a, b store.Sighting) int { return cmp.Compare(a.Wait, b.Wait) })
	_, err = inside.Store.Hasten(ctx, store.Haste{Jobs: max(0, next.Wait)})
	return true, err
}
