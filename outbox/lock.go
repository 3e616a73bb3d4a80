package outbox

import (
	"context"
	"errors"
	"fmt"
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
	// placesPerLock is how many of a process's jobs wait in one lock's queue.
	placesPerLock = 16
	// Others come back in waves of that size, with a gap between, and within longestAway.
	waveGap     = 20 * time.Millisecond
	longestAway = 30 * time.Second
	// seatWait is how long a job that has been granted its lock keeps it while there is no slot.
	seatWait = 5 * time.Second
)

// lockLines is the jobs in this process that wait for locks.
type lockLines struct {
	mu    sync.Mutex
	lines map[string]*lockLine
}

type lockLine struct {
	places   chan struct{} // has one for each job in the lock's queue
	since    time.Time
	waiting  int // for a place or in one
	sentAway int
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
	own := turn.Context // as the function may run after the turn
	defer context.AfterFunc(own, func() { interrupt(context.Cause(own)) })()
	err = fn(worker.Heedful{Context: worker.Heedful{Context: ctx, Source: lease.Context()}, Source: own})
	if lost := context.Cause(lease.Context()); err != nil && lost != nil && !errors.Is(err, lost) {
		return fmt.Errorf("%w: %w", lost, err)
	}
	return err
}

func (l *lockLines) acquire(ctx context.Context, turn *worker.Turn, lock Lock) (Lease, error) {
	name := lock.Name()
	if turn.Alone() || !l.has(name) {
		if lease, err := lock.Try(ctx); lease != nil || err != nil {
			return lease, err
		}
	}
	if turn.Alone() {
		return nil, postpone(seatWait)
	}
	// A job with mutex keys stays in any case, or later jobs would pass it.
	line, away := l.join(name, len(turn.Job.Keys) > 0)
	if line == nil {
		return nil, postpone(away)
	}
	defer l.leave(name)
	turn.StepAside()
	select {
	case line.places <- struct{}{}:
		defer func() { <-line.places }()
		return lock.Wait(ctx)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *lockLines) has(name string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lines[name] != nil
}

// join adds a job to a lock's line, or else says how long it should stay away. That
// grows with the number sent away and with the line's age, so a backlog costs little.
func (l *lockLines) join(name string, always bool) (line *lockLine, away time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if line = l.lines[name]; line == nil {
		line = &lockLine{places: make(chan struct{}, placesPerLock), since: time.Now()}
		l.lines[name] = line
	}
	if always || line.waiting < placesPerLock {
		line.waiting++
		return line, 0
	}
	wave := time.Duration(1 + line.sentAway/placesPerLock)
	line.sentAway++
	return nil, min(max(wave*waveGap, (time.Since(line.since)/2).Truncate(waveGap)), longestAway)
}

func (l *lockLines) leave(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lines[name].waiting--; l.lines[name].waiting == 0 {
		delete(l.lines, name)
	}
}

var errPostponed = errors.New("the job's lock is busy")

// postpone sends a job back as if it had never been claimed.
func postpone(d time.Duration) error {
	return &verdictError{outcome: store.Returned, delay: d, cause: errPostponed}
}
