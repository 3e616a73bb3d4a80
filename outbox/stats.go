package outbox

import (
	"cmp"
	"context"
	"time"

	"github.com/holdfast/holdfast/internal/store"
)

// Stats counts the jobs of one name.
type Stats struct {
	Due     int // waiting for a worker
	Delayed int // waiting for their time, retries included
	Parked  int // due, but found waiting for a mutex key or behind its tenant's other jobs
	Running int // claimed by a worker
	// Completed, Failed and Cancelled count the finished jobs that retention still keeps.
	Completed, Failed, Cancelled int
	// OldestDue is how long the oldest due or parked job has been due.
	OldestDue time.Duration
}

// Stats counts the jobs of every name that has any, over all processes and in one
// snapshot. It reads all live and finished jobs.
func (b *Box) Stats(ctx context.Context) (map[string]Stats, error) {
	if b.err != nil {
		return nil, b.err
	}
	tallies, err := b.store.Count(ctx)
	if err != nil {
		return nil, err
	}
	all := map[string]Stats{}
	for _, t := range tallies {
		stats := all[t.Name]
		switch t.Class {
		case store.ClassDue:
			stats.Due, stats.OldestDue = t.Jobs, max(stats.OldestDue, t.Oldest)
		case store.ClassParked:
			stats.Parked, stats.OldestDue = t.Jobs, max(stats.OldestDue, t.Oldest)
		case store.ClassDelayed:
			stats.Delayed = t.Jobs
		case store.ClassRunning:
			stats.Running = t.Jobs
		case store.ClassCompleted:
			stats.Completed = t.Jobs
		case store.ClassFailed:
			stats.Failed = t.Jobs
		case store.ClassCancelled:
			stats.Cancelled = t.Jobs
		}
		all[t.Name] = stats
	}
	return all, nil
}

// Step counts the jobs of one name that finished in a stretch of time.
type Step struct {
	Start                        time.Time // by the database's clock
	Completed, Failed, Cancelled int
}

// Throughput counts the finished jobs that retention still keeps, for each name that has any, in so many steps
// of the given length. The last step is the one that is under way. It reads all finished jobs.
func (b *Box) Throughput(ctx context.Context, length time.Duration, steps int) (map[string][]Step, error) {
	err := cmp.Or(checkRange("the length of a step", length, time.Second, 366*24*time.Hour), checkRange("the number of steps", steps, 1, MaxPage))
	if err := b.usable(err); err != nil {
		return nil, err
	}
	from, counted, err := b.store.Throughput(ctx, length, steps)
	if err != nil {
		return nil, err
	}
	all := map[string][]Step{}
	for _, c := range counted {
		for i := len(all[c.Name]); i < steps; i++ {
			all[c.Name] = append(all[c.Name], Step{Start: time.UnixMicro(from + int64(i)*length.Microseconds())})
		}
		switch step := &all[c.Name][c.Index]; c.Outcome {
		case store.Completed:
			step.Completed = c.Jobs
		case store.Failed:
			step.Failed = c.Jobs
		default:
			step.Cancelled = c.Jobs
		}
	}
	return all, nil
}
