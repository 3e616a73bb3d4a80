package waitqueue

import (
	"context"

	"github.com/holdfast/holdfast/internal/mono"
)

// Context returns a context that ends with the lease, before anyone else can be
// granted in its place. If the lease was lost, context.Cause matches ErrLost. It
// has the values of the acquiring call's context, but not its deadline or cancellation.
func (l *Lease) Context() context.Context {
	t := &l.ticket
	if c := t.context.Load(); c != nil {
		return c
	}
	parent := l.parent
	if !l.scoped {
		parent = context.WithoutCancel(parent)
	}
	c := &leaseContext{lease: l}
	c.Context, c.cancel = context.WithCancelCause(parent)

	engine := l.first().lane.engine
	engine.mu.Lock()
	defer engine.mu.Unlock()
	// A loser of this race has nothing to cancel: Do makes a scoped context before anyone can race.
	if t.context.Load() == nil {
		for _, part := range l.parts {
			part.ticket.attach(&leaseContext{cancel: c.cancel, lease: part})
		}
		t.attach(c)
	}
	return t.context.Load()
}

// attach has the ticket's end cancel c. It needs engine.mu.
func (t *ticket) attach(c *leaseContext) {
	if t.ended != nil {
		c.end(t.ended)
	}
	t.context.Store(c)
}

// LeaseFrom returns the lease whose context ctx is or derives from, or nil. It
// gives the function that Do runs its token.
func LeaseFrom(ctx context.Context) *Lease {
	lease, _ := ctx.Value(leaseKey{}).(*Lease)
	return lease
}

type leaseKey struct{}

// leaseContext wraps a standard context, so that deriving from it costs no goroutine.
type leaseContext struct {
	context.Context
	cancel context.CancelCauseFunc
	lease  *Lease
}

func (c *leaseContext) end(reason error) { c.cancel(c.lease.loss(reason)) }

// Err checks the deadline itself: after a pause of the process, the holder may
// run before the keeper does.
func (c *leaseContext) Err() error {
	l := c.lease
	if l.scoped {
		_ = l.parent.Err() // which may be another lease's, with its own deadline to check
	}
	if c.Context.Err() == nil && l.overdue(mono.Now()) {
		_ = l.held()
	}
	return c.Context.Err()
}

func (l *Lease) overdue(now mono.Instant) bool {
	for part := range l.eachHold {
		if part.ticket.timeLeft(now) <= 0 {
			return true
		}
	}
	return false
}

func (c *leaseContext) Value(key any) any {
	if key == (leaseKey{}) {
		return c.lease
	}
	return c.Context.Value(key)
}
