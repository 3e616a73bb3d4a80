package outbox

import (
	"context"
	"time"
)

// WorkerInfo describes a process's worker.
type WorkerInfo struct {
	ID    int64
	Label string   // its host and process
	Names []string // that it has handlers for, in order
	Jobs  int      // that it has claimed
	// ExpiresAt is when it is taken for dead without another heartbeat. Alive is false after that, until another worker removes it.
	StartedAt, ExpiresAt time.Time
	Alive                bool
}

// Workers lists the workers of all processes, the oldest first.
func (b *Box) Workers(ctx context.Context) ([]WorkerInfo, error) {
	if b.err != nil {
		return nil, b.err
	}
	records, err := b.store.Workers(ctx)
	if err != nil {
		return nil, err
	}
	workers := make([]WorkerInfo, len(records))
	for i, w := range records {
		workers[i] = WorkerInfo{
			ID: w.ID, Label: w.Label, Names: w.Names, Jobs: w.Jobs,
			StartedAt: time.UnixMicro(w.StartedAt), ExpiresAt: time.UnixMicro(w.ExpiresAt), Alive: w.Alive,
		}
	}
	return workers, nil
}
