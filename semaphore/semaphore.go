// Package semaphore provides a weighted semaphore that caps concurrent work
// across processes and machines. Programs get one from a holdfast.Factory, and need not import this package:
//
//	err := f.Semaphore("exports", 3).Do(ctx, 1, export) // three at a time
//
// Waiters are served by priority, and then in order of arrival. The options, errors and
// leases that appear here under waitqueue have the same names in package holdfast.
package semaphore

import (
	"context"
	"iter"
	"time"

	"github.com/holdfast/holdfast/waitqueue"
)

// Semaphore is a handle on a named semaphore. It holds no state and is safe to
// share. While the semaphore is in use, all its handles must give the same size.
// A bad name, size or option fails its calls.
type Semaphore struct{ queue waitqueue.Queue }

// New is what holdfast.Factory.Semaphore calls.
func New(engine *waitqueue.Engine, name string, size int, options ...waitqueue.Option) *Semaphore {
	return &Semaphore{queue: engine.Queue(waitqueue.Semaphore, name, size, options)}
}

// Name returns the semaphore's name.
func (s *Semaphore) Name() string { return s.queue.Name() }

// Acquire waits its turn for permits, all or none, through an outage of Redis
// too. Small requests do not overtake a big one. If the wait ends first, the error
// matches the context's, and carries a *BusyError if a holder is known.
func (s *Semaphore) Acquire(ctx context.Context, permits int, options ...waitqueue.Option) (*waitqueue.Lease, error) {
	return s.queue.Acquire(ctx, permits, options)
}

// TryAcquire takes permits if they are free and no waiter comes first, and
// otherwise returns a *BusyError.
func (s *Semaphore) TryAcquire(ctx context.Context, permits int, options ...waitqueue.Option) (*waitqueue.Lease, error) {
	return s.queue.TryAcquire(ctx, permits, options)
}

// Do acquires permits, runs fn and releases them, also if fn panics. fn's context
// ends with ctx or with the lease, and holdfast.LeaseFrom finds the lease in it.
//
// Do returns fn's error. If the lease was lost meanwhile, it joins ErrLost to
// that error, or returns ErrLostAfterSuccess in place of nil.
func (s *Semaphore) Do(ctx context.Context, permits int, fn func(context.Context) error, options ...waitqueue.Option) error {
	return s.queue.Do(ctx, permits, fn, options)
}

// Release ends the lease with the given id, from any process, and tells its
// holder. It returns how many permits remain free once the queue has been
// served, or ErrNotHeld if that lease holds none.
func (s *Semaphore) Release(ctx context.Context, id string) (remaining int, err error) {
	return s.queue.Release(ctx, id)
}

// Extend adds d to the time left of the lease with the given id, from any
// process. It returns ErrNotHeld if that lease holds no permits.
func (s *Semaphore) Extend(ctx context.Context, id string, d time.Duration) error {
	return s.queue.Extend(ctx, id, d)
}

// Resize stores a size that overrides every handle's, until ClearResize.
// Shrinking revokes nothing, and fails the waiters that can no longer fit.
func (s *Semaphore) Resize(ctx context.Context, size int) error { return s.queue.Resize(ctx, size) }

// ClearResize removes the override. While the semaphore is in use, this handle must
// have the size of the one that last acquired.
func (s *Semaphore) ClearResize(ctx context.Context) error { return s.queue.ClearResize(ctx) }

// Observe returns once a try for one permit would succeed, or at the next
// release. It takes nothing.
func (s *Semaphore) Observe(ctx context.Context, options ...waitqueue.Option) error {
	return s.queue.Observe(ctx, options)
}

// Status returns a snapshot of the holders and the queue.
func (s *Semaphore) Status(ctx context.Context) (waitqueue.Status, error) { return s.queue.Status(ctx) }

// WatchStatus yields the status now and after each change, until ctx ends. Once
// started, it rides out an outage of Redis. An error is the last thing it yields.
func (s *Semaphore) WatchStatus(ctx context.Context) iter.Seq2[waitqueue.Status, error] {
	return s.queue.WatchStatus(ctx)
}

// Reset ends every lease, tells the holders and serves the queue. It keeps a size
// override. Old holders may still be running when the next are granted.
func (s *Semaphore) Reset(ctx context.Context) error { return s.queue.Reset(ctx) }
