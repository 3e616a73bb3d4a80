package waitqueue

import (
	"errors"
	"fmt"

	"github.com/holdfast/holdfast/internal/shard"
)

// The errors that callers match with errors.Is.
var (
	// ErrBusy means that there was no room. See BusyError.
	ErrBusy = errors.New("holdfast: the lock is busy")
	// ErrLost means that a lease ended without its holder's release.
	ErrLost = errors.New("holdfast: the lease was lost")
	// ErrLostAfterSuccess means that Do's function returned nil, but its lease had
	// been lost. It does not match ErrLost, so that retry loops do not redo the work.
	ErrLostAfterSuccess = errors.New("holdfast: the work succeeded, but its lease was lost")
	// ErrUnavailable means that Redis could not answer. Trying again may work.
	ErrUnavailable = shard.ErrUnavailable
	// ErrNotHeld means that the given lease does not hold the lock.
	ErrNotHeld = errors.New("holdfast: the lease does not hold the lock")
	// ErrSuperseded means that an optimistic lock was ended by the promotion of another owner's.
	ErrSuperseded error = ending("another owner has promoted an overlapping lock")
	// ErrClosed means that the factory is closed, or is shutting down.
	ErrClosed = shard.ErrClosed
)

// BusyError names who was in the way of a try, or of a wait that ended. It matches ErrBusy.
type BusyError struct {
	Name  string // of the lock
	Owner string // of its longest-standing holder, or of the object lock in the way, as last known
}

func (e *BusyError) Error() string {
	return fmt.Sprintf("holdfast: %q is held by %q", e.Name, e.Owner)
}

// Unwrap returns ErrBusy.
func (e *BusyError) Unwrap() error { return ErrBusy }

// mismatchError says that a lock is in use with another kind or size than the handle's.
type mismatchError string

func (e mismatchError) Error() string { return "holdfast: " + string(e) }

// ending is a reason why a ticket ended in the ordinary course of things. A call
// that was still waiting with it starts again.
type ending string

const (
	errReleased     ending = "it has been released"
	errExpired      ending = "its time ran out"
	errReset        ending = "the lock was reset"
	errReleasedByID ending = "it was released by id"
	errGone         ending = "it is no longer in Redis"
	errDataLost     ending = "Redis has lost data"
	errWoken        ending = "there was a release"
)

func (e ending) Error() string { return string(e) }

func isEnding(err error) bool {
	_, ok := errors.AsType[ending](err)
	return ok
}

// endings gives the reason behind each word that the script may use in an "end" notice.
var endings = map[string]error{
	"superseded": ErrSuperseded,
	"displaced":  ending("eight other processes have resumed it since"),
	"expired":    errExpired,
	"reset":      errReset,
	"released":   errReleasedByID,
	"woken":      errWoken,
	"oversized":  errGone, // its next request is refused, with the size
}

func lost(sentinel error, name string, reason error) error {
	return fmt.Errorf("%w: %q: %w", sentinel, name, reason)
}
