package mutex

import (
	"context"
	"iter"
	"time"

	"github.com/holdfast/holdfast/waitqueue"
)

// RWMutex is a handle on a lock for many readers or one writer. Readers and writers
// share one queue, so a writer that waits holds back later readers. It holds no state,
// is safe to share, and is not re-entrant.
type RWMutex struct{ queue waitqueue.Queue }

// NewRW is what holdfast.Factory.RWMutex calls.
func NewRW(engine *waitqueue.Engine, name string, options ...waitqueue.Option) *RWMutex {
	return &RWMutex{queue: engine.Queue(waitqueue.RWMutex, name, 1, options)}
}

// Name returns the lock's name.
func (m *RWMutex) Name() string { return m.queue.Name() }

// RLock waits its turn to read. Each reader has a lease of its own.
func (m *RWMutex) RLock(ctx context.Context, options ...waitqueue.Option) (*waitqueue.Lease, error) {
	return m.queue.Access(ctx, waitqueue.Shared, true, options)
}

// TryRLock is RLock if no writer holds the lock or comes first, and otherwise returns a *BusyError.
func (m *RWMutex) TryRLock(ctx context.Context, options ...waitqueue.Option) (*waitqueue.Lease, error) {
	return m.queue.Access(ctx, waitqueue.Shared, false, options)
}

// Lock waits its turn to write, as Mutex.Lock does.
func (m *RWMutex) Lock(ctx context.Context, options ...waitqueue.Option) (*waitqueue.Lease, error) {
	return m.queue.Access(ctx, waitqueue.Exclusive, true, options)
}

// TryLock is Lock if nobody holds the lock, and otherwise returns a *BusyError.
func (m *RWMutex) TryLock(ctx context.Context, options ...waitqueue.Option) (*waitqueue.Lease, error) {
	return m.queue.Access(ctx, waitqueue.Exclusive, false, options)
}

// RDo runs fn as a reader, as Mutex.Do does.
func (m *RWMutex) RDo(ctx context.Context, fn func(context.Context) error, options ...waitqueue.Option) error {
	return m.queue.DoAccess(ctx, waitqueue.Shared, fn, options)
}

// Do runs fn as the writer, as Mutex.Do does.
func (m *RWMutex) Do(ctx context.Context, fn func(context.Context) error, options ...waitqueue.Option) error {
	return m.queue.DoAccess(ctx, waitqueue.Exclusive, fn, options)
}

// Release ends a reader's or the writer's lease by its id, from any process.
func (m *RWMutex) Release(ctx context.Context, id string) error {
	_, err := m.queue.Release(ctx, id)
	return err
}

// Extend adds d to the time left of the lease with the given id, from any process.
func (m *RWMutex) Extend(ctx context.Context, id string, d time.Duration) error {
	return m.queue.Extend(ctx, id, d)
}

// Observe returns once nobody holds the lock, or at its next release. It takes nothing.
func (m *RWMutex) Observe(ctx context.Context, options ...waitqueue.Option) error {
	return m.queue.Observe(ctx, options)
}

// Status returns a snapshot of the holders and the queue, each with its Mode. Available is 1 if nobody holds the lock.
func (m *RWMutex) Status(ctx context.Context) (waitqueue.Status, error) { return m.queue.Status(ctx) }

// WatchStatus yields the status now and after each change, as Mutex.WatchStatus does.
func (m *RWMutex) WatchStatus(ctx context.Context) iter.Seq2[waitqueue.Status, error] {
	return m.queue.WatchStatus(ctx)
}

// Reset ends every lease, tells the holders and serves the queue.
func (m *RWMutex) Reset(ctx context.Context) error { return m.queue.Reset(ctx) }
