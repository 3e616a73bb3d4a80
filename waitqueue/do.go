package waitqueue

import (
	"context"
	"errors"

	"github.com/holdfast/holdfast/internal/shard"
)

// Do acquires permits, runs fn and releases them, also if fn panics. fn's context
// ends with ctx or with the lease.
func (q *Queue) Do(ctx context.Context, permits int, fn func(context.Context) error, options []Option) error {
	_, err := q.do(ctx, &demand{settings: q.settings.with(options), permits: permits}, fn)
	return err
}

// DoAccess is Do for a reader-writer or object lock.
func (q *Queue) DoAccess(ctx context.Context, access Mode, fn func(context.Context) error, options []Option) error {
	d := q.access(access, options)
	_, err := q.do(ctx, &d, fn)
	return err
}

// Lead is Do, again after each loss of the lease, until fn returns with its
// lease intact, ctx ends or the engine closes. An inherited WithWait does not apply.
func (q *Queue) Lead(ctx context.Context, permits int, fn func(context.Context) error, options []Option) error {
	s := q.settings
	s.wait = 0
	s = s.with(options)
	for {
		if wasLost, err := q.do(ctx, &demand{settings: s, permits: permits}, fn); !wasLost {
			return err
		}
	}
}

var errNoFunction = errors.New("holdfast: the function to run is nil")

func (q *Queue) do(ctx context.Context, d *demand, fn func(context.Context) error) (wasLost bool, err error) {
	if fn == nil {
		return false, errNoFunction
	}
	d.mode, d.scoped = shard.Waiting, true
	lease, err := q.acquire(ctx, d)
	if err != nil {
		return false, err
	}
	return lease.run(ctx, fn)
}

// run calls fn and then frees the lease.
func (l *Lease) run(ctx context.Context, fn func(context.Context) error) (wasLost bool, err error) {
	defer func() {
		// A release that merely fails is no concern of the caller's: the work was protected.
		reason, _ := l.free(ctx)
		l.traceEnd(reason)
		switch wasLost = reason != nil; {
		case wasLost && err == nil:
			err = lost(ErrLostAfterSuccess, l.Name(), reason)
		case wasLost && !errors.Is(err, ErrLost):
			err = errors.Join(err, l.loss(reason))
		}
	}()
	return false, fn(l.Context())
}
