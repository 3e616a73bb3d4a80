package waitqueue

import (
	"context"
	"slices"

	"github.com/holdfast/holdfast/internal/shard"
)

// EventKind says what happened.
type EventKind string

// The kinds of event. Each but Gap is a kind of lock, a dot, and what happened to it.
const (
	MutexLocked   EventKind = "mutex.granted"
	MutexUnlocked EventKind = "mutex.released"
	MutexExpired  EventKind = "mutex.expired"
	// MutexReset comes for the lease that a reset ends, or with no lease if there was none.
	MutexReset EventKind = "mutex.reset"

	SemaphoreAcquired EventKind = "semaphore.granted"
	SemaphoreReleased EventKind = "semaphore.released"
	SemaphoreExpired  EventKind = "semaphore.expired"
	// SemaphoreReset comes for each lease that a reset ends, or once with no lease if there was none.
	SemaphoreReset   EventKind = "semaphore.reset"
	SemaphoreResized EventKind = "semaphore.resized"

	// The events of reader-writer and object locks have a Mode.
	RWMutexLocked   EventKind = "rwmutex.granted"
	RWMutexUnlocked EventKind = "rwmutex.released"
	RWMutexExpired  EventKind = "rwmutex.expired"
	RWMutexReset    EventKind = "rwmutex.reset"

	ObjectLocked   EventKind = "object.granted"
	ObjectUnlocked EventKind = "object.released"
	ObjectExpired  EventKind = "object.expired"
	ObjectReset    EventKind = "object.reset"
	// ObjectPromoted has the new mode and token, and is followed by ObjectSuperseded for each lock that it ends.
	ObjectPromoted   EventKind = "object.promoted"
	ObjectSuperseded EventKind = "object.superseded"

	// Gap stands where events may have been missed. It names no lock.
	Gap EventKind = "gap"
)

// Event is a change to a lock, reported by the script that made it.
type Event struct {
	Kind      EventKind
	Name      string // of the lock
	LeaseID   string
	Owner     string
	Token     int64
	Permits   int      // of the lease
	Remaining int      // permits free right after the change
	Mode      Mode     // of a reader-writer or object lock
	Argument  []string // of an object lock
}

func readEvent(field string, line shard.Words) Event {
	kind := Kind(line.Next())
	ev := Event{
		Name: shard.Unescape(field), Kind: EventKind(string(kind) + "." + line.Next()),
		LeaseID: line.Next(), Owner: line.Text(), Token: line.Int64(), Permits: line.Int(), Remaining: line.Int(),
	}
	if ev.Mode = modeOf(kind, ev.Permits); kind == Object {
		ev.Permits, ev.Remaining, ev.Mode, ev.Argument = 0, 0, readMode(line.Next()), readArgument(line.Next())
	}
	if ev.LeaseID == "" {
		ev.Mode = ""
	}
	return ev
}

// eventBuffer is how far a subscriber may fall behind before it misses events.
const eventBuffer = 1024

// Subscription is a stream of events.
type Subscription struct {
	audience *audience
	listener *listener
	detach   func() bool
}

// Subscribe streams the events of the named locks, or of every lock if there are
// no names. It is live when it returns, and ends with ctx.
func (e *Engine) Subscribe(ctx context.Context, names ...string) (*Subscription, error) {
	l := &listener{events: make(chan Event, eventBuffer)}
	for _, name := range names {
		if err := checkName("the lock's name", name); err != nil {
			return nil, err
		}
		l.fields = append(l.fields, shard.Escape(name))
	}
	if len(names) == 0 {
		l.fields = []string{everyLock}
	}
	slices.Sort(l.fields)
	l.fields = slices.Compact(l.fields)

	if err := e.audience.join(ctx, l); err != nil {
		e.audience.leave(l, err)
		return nil, err
	}
	detach := context.AfterFunc(ctx, func() { e.audience.leave(l, ctx.Err()) })
	return &Subscription{audience: &e.audience, listener: l, detach: detach}, nil
}

// Events returns the events in the order they happened. The channel is closed
// when the subscription ends. A reader that falls far behind gets a Gap in place
// of what it missed, and slows nobody else.
func (s *Subscription) Events() <-chan Event { return s.listener.events }

// Err returns why the subscription has ended: its context's error, ErrClosed or
// a refusal by Redis. It is nil until then, and after Close.
func (s *Subscription) Err() error {
	if isClosed(s.listener.left) {
		return s.listener.err
	}
	return nil
}

// Close ends the subscription before its context does.
func (s *Subscription) Close() {
	s.detach()
	s.audience.leave(s.listener, nil)
}
