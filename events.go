package holdfast

import (
	"context"

	"github.com/holdfast/holdfast/waitqueue"
)

type (
	// Subscription is a stream of events. Its methods are at [waitqueue.Subscription].
	Subscription = waitqueue.Subscription
	// Event is a change to a lock, reported by the script that made it.
	Event = waitqueue.Event
	// EventKind says what happened.
	EventKind = waitqueue.EventKind
)

// The kinds of event. A reset gives one event for each lease that it ends, or
// one with no lease if there was none. Gap stands where events may have been missed.
const (
	MutexLocked   = waitqueue.MutexLocked
	MutexUnlocked = waitqueue.MutexUnlocked
	MutexExpired  = waitqueue.MutexExpired
	MutexReset    = waitqueue.MutexReset

	SemaphoreAcquired = waitqueue.SemaphoreAcquired
	SemaphoreReleased = waitqueue.SemaphoreReleased
	SemaphoreExpired  = waitqueue.SemaphoreExpired
	SemaphoreReset    = waitqueue.SemaphoreReset
	SemaphoreResized  = waitqueue.SemaphoreResized

	RWMutexLocked   = waitqueue.RWMutexLocked
	RWMutexUnlocked = waitqueue.RWMutexUnlocked
	RWMutexExpired  = waitqueue.RWMutexExpired
	RWMutexReset    = waitqueue.RWMutexReset

	ObjectLocked     = waitqueue.ObjectLocked
	ObjectUnlocked   = waitqueue.ObjectUnlocked
	ObjectExpired    = waitqueue.ObjectExpired
	ObjectReset      = waitqueue.ObjectReset
	ObjectPromoted   = waitqueue.ObjectPromoted
	ObjectSuperseded = waitqueue.ObjectSuperseded

	Gap = waitqueue.Gap
)

// Subscribe streams the events of the named locks, from all processes, or of
// every lock if there are no names. It is live when it returns, and ends with ctx.
func (f *Factory) Subscribe(ctx context.Context, names ...string) (*Subscription, error) {
	return f.engine.Subscribe(ctx, names...)
}
