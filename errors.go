package holdfast

import "github.com/holdfast/holdfast/waitqueue"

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

// BusyError names who was in the way of a try, or of a wait that ended.
type BusyError = waitqueue.BusyError
