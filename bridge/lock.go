package bridge

import (
	"context"
	"errors"
	"time"

	"github.com/holdfast/holdfast/mutex"
	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/semaphore"
	"github.com/holdfast/holdfast/waitqueue"
)

// Mutex returns the lock for a Spec whose jobs hold m. The options are those of m.Lock,
// such as a priority. holdfast.LeaseFrom finds the lease in the handler's context.
func Mutex(m *mutex.Mutex, options ...waitqueue.Option) outbox.Lock {
	return lock{
		name: m.Name(),
		try:  func(ctx context.Context) (*waitqueue.Lease, error) { return m.TryLock(ctx, options...) },
		wait: func(ctx context.Context) (*waitqueue.Lease, error) { return m.Lock(ctx, options...) },
	}
}

// Semaphore is Mutex for jobs that hold so many of s's permits.
func Semaphore(s *semaphore.Semaphore, permits int, options ...waitqueue.Option) outbox.Lock {
	return lock{
		name: s.Name(),
		try:  func(ctx context.Context) (*waitqueue.Lease, error) { return s.TryAcquire(ctx, permits, options...) },
		wait: func(ctx context.Context) (*waitqueue.Lease, error) { return s.Acquire(ctx, permits, options...) },
	}
}

type lock struct {
	name      string
	try, wait func(context.Context) (*waitqueue.Lease, error)
}

const (
	// tryFor bounds a try, during which the job still has its slot.
	tryFor = 250 * time.Millisecond
	// comeBackAfter is for a job whose wait has ended through no fault of its own.
	comeBackAfter = time.Second
)

func (l lock) Name() string { return l.name }

func (l lock) Try(ctx context.Context) (outbox.Lease, error) {
	ctx, cancel := context.WithTimeout(ctx, tryFor)
	defer cancel()
	lease, err := l.try(ctx)
	switch {
	case err == nil:
		return lease, nil
	case blameless(err):
		return nil, nil
	}
	return nil, err
}

func (l lock) Wait(ctx context.Context) (outbox.Lease, error) {
	lease, err := l.wait(ctx)
	switch {
	case err == nil:
		return lease, nil
	case blameless(err):
		return nil, outbox.Snooze(comeBackAfter)
	}
	return nil, err
}

// blameless tells a lock that cannot be had just now from one that is misused.
func blameless(err error) bool {
	return errors.Is(err, waitqueue.ErrBusy) || errors.Is(err, waitqueue.ErrUnavailable) ||
		errors.Is(err, waitqueue.ErrClosed) || errors.Is(err, context.DeadlineExceeded)
}
