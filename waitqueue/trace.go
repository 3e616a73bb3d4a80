package waitqueue

import (
	"cmp"
	"context"
	"errors"
	"sync"
)

// Tracer is told of a factory's acquires and leases, for metrics and spans. Its methods must be quick and
// safe for concurrent use. They run in the callers' goroutines, but news of a loss may come in one of its own.
type Tracer interface {
	// AcquireStart comes first. The context that it returns is only for the other two.
	AcquireStart(ctx context.Context, call Acquisition) context.Context
	// AcquireEnd has the call's result.
	AcquireEnd(ctx context.Context, lease *Lease, err error)
	// LeaseEnd comes once for each lease. loss matches ErrLost, or is nil after Release or Detach.
	LeaseEnd(ctx context.Context, loss error)
}

// Acquisition describes a call that asks for a lock.
type Acquisition struct {
	Kind     Kind
	Name     string // for LockAll, the first in byte order
	Mode     Mode   // of a reader-writer or object lock
	Priority Priority
	Try      bool // it does not wait
}

// traced runs acquire, and tells the engine's tracer.
func (e *Engine) traced(ctx context.Context, call Acquisition, acquire func() (*Lease, error)) (*Lease, error) {
	if e.tracer == nil {
		return acquire()
	}
	ctx = e.tracer.AcquireStart(ctx, call)
	lease, err := acquire()
	e.tracer.AcquireEnd(ctx, lease, err)
	if err != nil {
		return nil, err
	}
	var once sync.Once
	lease.ended = func(loss error) { once.Do(func() { e.tracer.LeaseEnd(ctx, loss) }) }
	lease.traceLoss()
	return lease, nil
}

// traceLoss tells the tracer of a loss as it happens, since the holder may never release. context.AfterFunc
// would cost each release a goroutine, and inside Do it would be spent by the end of the caller's context.
func (l *Lease) traceLoss() {
	l.Context()
	engine := l.first().lane.engine
	engine.mu.Lock()
	defer engine.mu.Unlock()
	tell := func(loss error) {
		if loss != nil {
			go l.ended(loss) // not under engine.mu
		}
	}
	for part := range l.eachHold {
		c := part.ticket.context.Load()
		cancel := c.cancel
		c.cancel = func(loss error) { cancel(loss); tell(loss) }
		tell(part.loss(part.ticket.ended))
	}
}

// traceEnd tells the tracer that the holder has let go. reason is the loss that this has found, if any.
func (l *Lease) traceEnd(reason error) {
	if l.ended == nil {
		return
	}
	loss, engine := l.loss(reason), l.first().lane.engine
	engine.mu.Lock()
	for part := range l.eachHold { // Detach can overtake the news of a loss
		loss = cmp.Or(loss, part.loss(part.ticket.ended))
	}
	engine.mu.Unlock()
	l.ended(loss)
}

// LossReason says in a word why a lease was lost: expired, reset, released_by_id, superseded, closed, or
// gone if Redis no longer had it and this process was not told why. loss is what a Tracer's LeaseEnd is given.
func LossReason(loss error) string {
	switch {
	case errors.Is(loss, errExpired):
		return "expired"
	case errors.Is(loss, errReset):
		return "reset"
	case errors.Is(loss, errReleasedByID):
		return "released_by_id"
	case errors.Is(loss, ErrSuperseded):
		return "superseded"
	case errors.Is(loss, ErrClosed):
		return "closed"
	}
	return "gone"
}
