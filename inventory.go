package holdfast

import (
	"context"

	"github.com/holdfast/holdfast/waitqueue"
)

type (
	// LockKind is "mutex", "semaphore", "rwmutex" or "object".
	LockKind = waitqueue.Kind
	// LockSummary describes a lock in use, of any kind.
	LockSummary = waitqueue.Summary
	// LockFilter selects a page of the locks in use. The zero value selects the first of all.
	LockFilter = waitqueue.LockFilter
	// LockPage is a page of locks. It is sorted by name, but pages come in no such order.
	LockPage = waitqueue.LockPage
)

// ListLocks returns a page of the locks that are held, waited for, observed or resized. It reads a
// few hundred at a time, so one that comes or goes meanwhile may be left out, or be on two pages.
func (f *Factory) ListLocks(ctx context.Context, filter LockFilter) (LockPage, error) {
	return f.engine.ListLocks(ctx, filter)
}

// Status is for tools, which know only a lock's name. It returns the lock's kind and its status. For object
// locks that covers all of the name, and is no single snapshot. An idle lock has no kind and a zero Status.
func (f *Factory) Status(ctx context.Context, name string) (LockKind, Status, error) {
	return f.engine.Status(ctx, name)
}

// Reset ends every lease of the named lock, whatever its kind, tells the holders and serves the queue.
func (f *Factory) Reset(ctx context.Context, name string) error { return f.engine.Reset(ctx, name) }
