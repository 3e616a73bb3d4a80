package holdfast

import (
	"context"

	"github.com/holdfast/holdfast/mutex"
	"github.com/holdfast/holdfast/semaphore"
	"github.com/holdfast/holdfast/waitqueue"
)

type (
	// Mutex is a handle on a lock with one holder at a time.
	Mutex = mutex.Mutex
	// RWMutex is a handle on a lock for many readers or one writer.
	RWMutex = mutex.RWMutex
	// Semaphore is a handle on a lock with a number of permits.
	Semaphore = semaphore.Semaphore
	// Lease is one hold on a lock.
	Lease = waitqueue.Lease
	// Status is one snapshot of a lock, over all processes.
	Status = waitqueue.Status
	// Holder describes a lease in a Status.
	Holder = waitqueue.Holder
	// Waiter describes a place in the queue in a Status.
	Waiter = waitqueue.Waiter
	// BusyError names who was in the way of a try, or of a wait that ended.
	BusyError = waitqueue.BusyError
)

// The errors that callers match with errors.Is.
var (
	// ErrBusy means that there was no room. errors.As gives a *BusyError.
	ErrBusy = waitqueue.ErrBusy
	// ErrLost means that a lease ended without its holder's release.
	ErrLost = waitqueue.ErrLost
	// ErrLostAfterSuccess means that Do's function returned nil, but its lease had
	// been lost. It does not match ErrLost, so that retry loops do not redo the work.
	ErrLostAfterSuccess = waitqueue.ErrLostAfterSuccess
	// ErrUnavailable means that Redis could not answer. Trying again may work.
	ErrUnavailable = waitqueue.ErrUnavailable
	// ErrNotHeld means that the given lease does not hold the lock.
	ErrNotHeld = waitqueue.ErrNotHeld
	// ErrClosed means that the factory is closed, or is shutting down.
	ErrClosed = waitqueue.ErrClosed
)

// LeaseFrom returns the lease whose context ctx is or derives from, or nil. It
// gives the function that Do or Lead runs its token.
func LeaseFrom(ctx context.Context) *Lease { return waitqueue.LeaseFrom(ctx) }
