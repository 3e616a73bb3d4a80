package outbox

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast/holdfast/outbox/internal/hint"
)

// usable returns the mistake in the Box's options, or else the one in a call's input.
func (b *Box) usable(input error) error {
	if b.err != nil || input == nil {
		return b.err
	}
	return fmt.Errorf("outbox: %w", input)
}

// wakeAll has every worker look at all queues, pauses and cancels.
func (b *Box) wakeAll() { b.hub.Announce(hint.Note{}) }

// change does what workers must hear of, also if it fails, since some of it may have been done.
func (b *Box) change(input error, do func() error) error {
	if err := b.usable(input); err != nil {
		return err
	}
	defer b.wakeAll()
	return do()
}

func inOrder(ids []int64) []int64 { return slices.Compact(slices.Sorted(slices.Values(ids))) }

// Retry makes failed or cancelled jobs due now, with all their attempts ahead of them. They keep their
// ids and their errors. It passes over any other id, and returns how many jobs it retried, also with an error.
func (b *Box) Retry(ctx context.Context, ids ...int64) (retried int, err error) {
	err = b.change(nil, func() (err error) {
		retried, err = b.store.Retry(ctx, inOrder(ids))
		return err
	})
	return retried, err
}

// RetryFailed is Retry for all failed jobs of a name.
func (b *Box) RetryFailed(ctx context.Context, name string) (retried int, err error) {
	err = b.change(checkName("the name", name), func() (err error) {
		retried, err = b.store.RetryFailed(ctx, name)
		return err
	})
	return retried, err
}

// Cancel sees to it that the jobs get no further attempt. One that waits is cancelled at once. For one that
// runs, in any process, the handler's context ends with ErrCancelled, and the job is cancelled when the
// handler returns; if that returns nil, the work is done and the job is completed.
//
// It passes over finished jobs and unknown ids, and returns how many jobs were live, also with an error.
func (b *Box) Cancel(ctx context.Context, ids ...int64) (cancelled int, err error) {
	err = b.change(nil, func() (err error) {
		cancelled, err = b.store.Cancel(ctx, inOrder(ids))
		return err
	})
	return cancelled, err
}

// Pause stops all workers from claiming jobs of a name, until Resume. Running jobs finish, and Enqueue and
// schedules go on adding more. Its jobs keep their places in mutex keys' lines, so later jobs with those keys
// wait too. The name need not be known. Pausing it again changes nothing.
func (b *Box) Pause(ctx context.Context, name string) error {
	return b.change(checkName("the name", name), func() error { return b.store.Pause(ctx, name) })
}

// Resume undoes Pause. For a name that is not paused it does nothing.
func (b *Box) Resume(ctx context.Context, name string) error {
	return b.change(checkName("the name", name), func() error { return b.store.Resume(ctx, name) })
}

// Paused returns the paused names, each with the time at which it was paused.
func (b *Box) Paused(ctx context.Context) (map[string]time.Time, error) {
	if b.err != nil {
		return nil, b.err
	}
	micros, err := b.store.Paused(ctx)
	if err != nil {
		return nil, err
	}
	since := map[string]time.Time{}
	for name, at := range micros {
		since[name] = time.UnixMicro(at)
	}
	return since, nil
}
