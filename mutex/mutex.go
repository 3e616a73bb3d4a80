// Package mutex provides a [Mutex] and an [RWMutex] that work across processes and machines.
// Programs get them from a holdfast.Factory, and need not import this package:
//
//	err := f.Mutex("invoice:42").Do(ctx, charge, holdfast.WithWait(5*time.Second))
//
// Waiters are served by priority, and then in order of arrival. The options, errors and
// leases that appear here under waitqueue have the same names in package holdfast.
package mutex

import (
	"context"
	"iter"
	"time"

	"github.com/holdfast/holdfast/waitqueue"
)

// Mutex is a handle on a named mutex. It holds no state and is safe to share. A bad name or
// option fails its calls. It is not re-entrant: a second Lock waits, whoever calls it.
type Mutex struct{ queue waitqueue.Queue }

// New is what holdfast.Factory.Mutex calls.
func New(engine *waitqueue.Engine, name string, options ...waitqueue.Option) *Mutex {
	return &Mutex{queue: engine.Queue(waitqueue.Mutex, name, 1, options)}
}

// Name returns the mutex's name.
func (m *Mutex) Name() string { return m.queue.Name() }

// Lock waits its turn for the mutex, through an outage of Redis too. If the wait
// ends first, the error matches the context's, and carries a *BusyError if a
// holder is known. A failed Lock leaves nothing behind.
func (m *Mutex) Lock(ctx context.Context, options ...waitqueue.Option) (*waitqueue.Lease, error) {
	return m.queue.Acquire(ctx, 1, options)
}

// TryLock takes the mutex if it is free, and otherwise returns a *BusyError.
func (m *Mutex) TryLock(ctx context.Context, options ...waitqueue.Option) (*waitqueue.Lease, error) {
	return m.queue.TryAcquire(ctx, 1, options)
}

// Do locks the mutex, runs fn and releases, also if fn panics. fn's context ends
// with ctx or with the lease, and holdfast.LeaseFrom finds the lease in it.
//
// Do returns fn's error. If the lease was lost meanwhile, it joins ErrLost to
// that error, or returns ErrLostAfterSuccess in place of nil.
func (m *Mutex) Do(ctx context.Context, fn func(context.Context) error, options ...waitqueue.Option) error {
	return m.queue.Do(ctx, 1, fn, options)
}

// Lead runs fn as the leader among all who call Lead on this name. When the lease
// is lost, fn's context ends, and once fn has returned Lead stands for election
// again. It returns when fn does with its lease intact, when ctx ends, when the
// factory closes, or when Redis refuses it for good. An inherited WithWait does not apply.
func (m *Mutex) Lead(ctx context.Context, fn func(context.Context) error, options ...waitqueue.Option) error {
	return m.queue.Lead(ctx, 1, fn, options)
}

// Release ends the lease with the given id, from any process, and tells its
// holder. It returns ErrNotHeld if that lease does not hold the mutex.
func (m *Mutex) Release(ctx context.Context, id string) error {
	_, err := m.queue.Release(ctx, id)
	return err
}

// Extend adds d to the time left of the lease with the given id, from any
// process. It returns ErrNotHeld if that lease does not hold the mutex.
func (m *Mutex) Extend(ctx context.Context, id string, d time.Duration) error {
	return m.queue.Extend(ctx, id, d)
}

// Observe returns once the mutex is free, or at its next release. It takes nothing.
func (m *Mutex) Observe(ctx context.Context, options ...waitqueue.Option) error {
	return m.queue.Observe(ctx, options)
}

// Status returns a snapshot of the holder and the queue.
func (m *Mutex) Status(ctx context.Context) (waitqueue.Status, error) { return m.queue.Status(ctx) }

// WatchStatus yields the status now and after each change, until ctx ends. Once
// started, it rides out an outage of Redis. An error is the last thing it yields.
func (m *Mutex) WatchStatus(ctx context.Context) iter.Seq2[waitqueue.Status, error] {
	return m.queue.WatchStatus(ctx)
}

// Reset ends the current lease, tells its holder and serves the queue. The old
// holder may still be running when the next is granted: only tokens tell them apart.
func (m *Mutex) Reset(ctx context.Context) error { return m.queue.Reset(ctx) }
