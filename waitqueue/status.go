package waitqueue

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/google/uuid"

	"github.com/holdfast/holdfast/internal/bell"
)

// MaxListed is how many holders, and how many waiters, a Status lists.
const MaxListed = 100

// Status is one snapshot of a lock, over all processes. Its counts are exact.
type Status struct {
	Size      int // permits in all; 1 for a mutex
	Available int // permits not held; waiters may have first call on them
	Holding   int // leases
	Waiting   int
	Observing int

	WaitingLocal   int // of Waiting, through this factory
	ObservingLocal int // of Observing, through this factory

	Holders   []Holder // oldest first
	Waiters   []Waiter // in the order they will be granted
	Truncated bool     // a list was cut at MaxListed
}

// Holder describes a lease.
type Holder struct {
	ID       string
	Owner    string
	Permits  int
	Token    int64
	TimeLeft time.Duration // unless it is renewed
	Mode     Mode          // of a reader-writer or object lock
	Argument []string      // of an object lock
}

// Waiter describes a place in the queue.
type Waiter struct {
	ID       string // which its lease will have
	Owner    string
	Permits  int
	Priority Priority
	Mode     Mode     // of a reader-writer or object lock
	Argument []string // of an object lock
}

// Status returns a snapshot of the lock, in one round trip.
func (q *Queue) Status(ctx context.Context) (Status, error) {
	if q.object != nil {
		return q.objectStatus(ctx)
	}
	line, err := q.ask(ctx, "status", uuid.Nil, MaxListed)
	if err != nil {
		return Status{}, err
	}
	s := Status{
		Size: line.Int(), Available: line.Int(), Holding: line.Int(), Waiting: line.Int(), Observing: line.Int(),
		WaitingLocal: line.Int(), ObservingLocal: line.Int(),
	}
	for line != "" {
		role, id, owner, permits := line.Next(), line.Next(), line.Text(), line.Int()
		priority, stamp, left := Priority(line.Priority()), line.Int64(), line.Duration()
		if role == "H" {
			s.Holders = append(s.Holders, Holder{ID: id, Owner: owner, Permits: permits, Token: stamp, TimeLeft: left, Mode: modeOf(q.kind, permits)})
		} else {
			s.Waiters = append(s.Waiters, Waiter{ID: id, Owner: owner, Permits: permits, Priority: priority, Mode: modeOf(q.kind, permits)})
		}
	}
	s.Truncated = len(s.Holders) < s.Holding || len(s.Waiters) < s.Waiting
	return s, nil
}

// WatchStatus yields the status now and after each change, until ctx ends.
// Changes that come faster than the loop runs are folded into one. Once started,
// it rides out an outage of Redis. An error is the last thing it yields.
func (q *Queue) WatchStatus(ctx context.Context) iter.Seq2[Status, error] {
	return func(yield func(Status, error) bool) {
		err := q.watchStatus(ctx, func(s Status) bool { return yield(s, nil) })
		if err != nil && (!errors.Is(err, ctx.Err()) || errors.Is(err, ErrUnavailable)) {
			yield(Status{}, err)
		}
	}
}

func (q *Queue) watchStatus(ctx context.Context, yield func(Status) bool) error {
	if err := q.check(ctx); err != nil {
		return err
	}
	l := &listener{changes: bell.New(), fields: []string{q.field}, object: q.object}
	defer q.engine.audience.leave(l, nil)
	if err := q.engine.audience.join(ctx, l); err != nil {
		return err
	}
	for {
		s, err := q.Status(ctx)
		if startsOver(ctx, err) {
			continue
		}
		if err != nil || !yield(s) {
			return err
		}
		select {
		case <-l.changes:
		case <-l.left:
			return l.err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
