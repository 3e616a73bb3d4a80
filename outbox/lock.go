package outbox

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/holdfast/holdfast/internal/store"
	"github.com/holdfast/holdfast/outbox/internal/worker"
)

// Lock is something outside the database that a job holds while its handler runs.
// bridge.Mutex and bridge.Semaphore make them. An error from either call counts as the
// handler's, so one that should spend no attempt is a Snooze.
type Lock interface {
	// Name tells the lock from others.
	Name() string
	// Try takes the lock if that needs no wait, and otherwise returns nil, nil.
	Try(ctx context.Context) (Lease, error)
	// Wait takes the lock when its turn comes.
	Wait(ctx context.Context) (Lease, error)
}

// Lease is a hold on a Lock.
type Lease interface {
	// Context ends when the hold does. The handler's context derives from it.
	Context() context.Context
	Release(ctx context.Context) error
}

const (
	// placesPerLock is how many of a process's jobs wait in one lock's queue. Others come back later.
	placesPerLock = 16
	// seatWait is how long a job that has been granted its lock keeps it while there is no slot.
	seatWait = 5 * time.Second
)

// lockLines is the jobs in this process that wait for locks.
type lockLines struct {
	mu    sync.Mutex
	lines map[string]*lockLine
}

type lockLine struct {
	waiting int
	since   time.Time
}

// holding runs fn under the lock. While the lock is busy, the job takes up no slot.
func (l *lockLines) holding(turn *worker.Turn, lock Lock, fn func(context.Context) error) error {
	waiting, cancel := context.WithCancel(turn.Context)
	defer cancel()
	defer context.AfterFunc(turn.Open(), cancel)()

	lease, err := l.acquire(waiting, turn, lock)
	if err != nil && waiting.Err() != nil {
		return postpone(0)
	} else if err != nil {
		return err
	}
	defer lease.Release(context.WithoutCancel(waiting)) //nolint:errcheck // expiry backs it up

	seating, cancelSeating := context.WithTimeout(waiting, seatWait)
	defer cancelSeating()
	if !turn.Resume(seating) || waiting.Err() != nil || lease.Context().Err() != nil {
		return postpone(0)
	}
	ctx, interrupt := context.WithCancelCause(lease.Context())
	defer interrupt(nil)
	defer context.AfterFunc(turn.Context, func() { interrupt(context.Cause(turn.Context)) })()
	return fn(ctx)
}

func (l *lockLines) acquire(ctx context.Context, turn *worker.Turn, lock Lock) (Lease, error) {
	name := lock.Name()
	if waiting, _ := l.count(name, 0); waiting == 0 {
		if lease, err := lock.Try(ctx); lease != nil || err != nil {
			return lease, err
		}
	}
	waiting, age := l.count(name, +1)
	defer l.count(name, -1)
	// A job with mutex keys stays in any case, or later jobs would pass it.
	keyed := len(turn.Job.Keys) > 0
	if aside := (waiting <= placesPerLock || keyed) && turn.StepAside(); !aside && !keyed {
		// The longer the line has stood, the less often the rest need to look at it.
		return nil, postpone(time.Millisecond + rand.N(min(max(age, 100*time.Millisecond), 30*time.Second))) //nolint:gosec // jitter
	}
	return lock.Wait(ctx)
}

// count changes the length of a lock's line, and returns that and for how long there has been one.
func (l *lockLines) count(name string, change int) (waiting int, age time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	line := l.lines[name]
	if line == nil {
		line = &lockLine{since: time.Now()}
	}
	if line.waiting += change; line.waiting == 0 {
		delete(l.lines, name)
	} else {
		l.lines[name] = line
	}
	return line.waiting, time.Since(line.since)
}

var errPostponed = errors.New("the job's lock is busy")

// postpone sends a job back as if it had never been claimed.
func postpone(d time.Duration) error {
	return &verdictError{outcome: store.Returned, delay: d, cause: errPostponed}
}
