package holdfast

import (
	"context"

	"github.com/holdfast/holdfast/mutex"
	"github.com/holdfast/holdfast/semaphore"
	"github.com/holdfast/holdfast/waitqueue"
)

type (
	// Mutex is a handle on a lock with one holder at a time. Its methods are at [mutex.Mutex].
	Mutex = mutex.Mutex
	// RWMutex is a handle on a lock for many readers or one writer. Its methods are at [mutex.RWMutex].
	RWMutex = mutex.RWMutex
	// Semaphore is a handle on a lock with a number of permits. Its methods are at [semaphore.Semaphore].
	Semaphore = semaphore.Semaphore
	// Lease is one hold on a lock. Its methods are at [waitqueue.Lease].
	Lease = waitqueue.Lease
	// Status is one snapshot of a lock, over all processes.
	Status = waitqueue.Status
	// Holder describes a lease in a Status.
	Holder = waitqueue.Holder
	// Waiter describes a place in the queue in a Status.
	Waiter = waitqueue.Waiter
)

// LeaseFrom returns the lease whose context ctx is or derives from, or nil. It
// gives the function that Do or Lead runs its token.
func LeaseFrom(ctx context.Context) *Lease { return waitqueue.LeaseFrom(ctx) }
