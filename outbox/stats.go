package outbox

import (
	"context"
	"time"

	"github.com/holdfast/holdfast/internal/store"
)

// Stats counts the jobs of one name.
type Stats struct {
	Due     int // waiting for a worker
	Delayed int // waiting for their time, retries included
	Parked  int // due, but found waiting for a mutex key
	Running int // claimed by a worker
	// Completed and Failed count the finished jobs that retention still keeps.
	Completed, Failed int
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
		}
		all[t.Name] = stats
	}
	return all, nil
}
