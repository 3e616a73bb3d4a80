package waitqueue

import (
	"context"
	"errors"

	"github.com/holdfast/holdfast/internal/shard"
)

// Do acquires permits, runs fn and releases them, also if fn panics. fn's context
// ends with ctx or with the lease.
func (q *Queue) Do(ctx context.Context, permits int, fn func(context.Context) error, options []Option) error {
	_, err := q.do(ctx, permits, fn, q.settings.with(options))
	return err
}

// Lead is Do, again after each loss of the lease, until fn returns with its
// lease intact, ctx ends or the engine closes. An inherited WithWait does not apply.
func (q *Queue) Lead(ctx context.Context, permits int, fn func(context.Context) error, options []Option) error {
	s := q.settings
	s.wait = 0
	s = s.with(options)
	for {
		if wasLost, err := q.do(ctx, permits, fn, s); !wasLost {
			return err
		}
	}
}

func (q *Queue) do(ctx context.Context, permits int, fn func(context.Context) error, s settings) (wasLost bool, err error) {
	if fn == nil {
		return false, errors.New("holdfast: the function to run is nil")
	}
	lease, err := q.acquire(ctx, demand{settings: s, permits: permits, mode: shard.Waiting, scoped: true})
	if err != nil {
		return false, err
	}
	defer func() {
		// A release that merely fails is no concern of the caller's: the work was protected.
		reason, _ := lease.free(ctx)
		switch wasLost = reason != nil; {
		case wasLost && err == nil:
			err = lost(ErrLostAfterSuccess, q.name, reason)
		case wasLost && !errors.Is(err, ErrLost):
			err = errors.Join(err, lease.loss(reason))
		}
	}()
	return false, fn(lease.Context())
}
