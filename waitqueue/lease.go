package waitqueue

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/holdfast/holdfast/internal/mono"
	"github.com/holdfast/holdfast/internal/shard"
)

// Lease is one hold on a lock. Its methods are safe for concurrent use.
type Lease struct {
	ticket ticket
	name   string
	parent context.Context // the acquiring call's
	scoped bool            // the lease's context ends with parent

	makeContext sync.Once
	context     leaseContext

	release sync.Once
	removal *shard.Call
}

// ID returns the lease's UUID, by which any process can release or extend it.
func (l *Lease) ID() string { return l.ticket.id }

// Name returns the name of the lock.
func (l *Lease) Name() string { return l.name }

// Token returns the fencing token, which is higher than that of any earlier
// grant of the lock. Have storage refuse a token lower than one it has seen.
func (l *Lease) Token() int64 { return l.ticket.token }

// Context returns a context that ends with the lease, before anyone else can be
// granted in its place. If the lease was lost, context.Cause matches ErrLost. It
// has the values of the acquiring call's context, but not its deadline or cancellation.
func (l *Lease) Context() context.Context {
	l.makeContext.Do(func() {
		parent := l.parent
		if !l.scoped {
			parent = context.WithoutCancel(parent)
		}
		ctx, cancel := context.WithCancelCause(parent)
		l.context = leaseContext{Context: ctx, lease: l}

		t := &l.ticket
		t.engine.mu.Lock()
		defer t.engine.mu.Unlock()
		t.onEnd = func(reason error) { cancel(l.loss(reason)) }
		if t.ended != nil {
			t.onEnd(t.ended)
		}
	})
	return &l.context
}

// Extend adds d to the time that the lease has left.
func (l *Lease) Extend(ctx context.Context, d time.Duration) error {
	if err := checkExtension(d); err != nil {
		return err
	}
	if err := l.held(); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	t := &l.ticket
	r := request{id: t.id, client: t.engine.client, kind: anyKind}
	op := shard.Op{Field: t.field, Verb: "extend", Subject: r.encode(), Number: millis(d)}
	answer, err := t.shard.Submit(op, shard.Prompt).Wait(ctx, nil)
	if err == nil && !t.hear(answer) {
		err = failure(l.name, answer.Line)
	}
	if ended := l.held(); ended != nil {
		return ended
	}
	return err
}

// Release ends the lease's context and then frees the lock. It is safe to defer:
// it works when ctx has ended, and may be called again.
//
// It returns ErrLost if the lease had ended already. After any other error the
// release goes on in the background, and expiry backs it up.
func (l *Lease) Release(ctx context.Context) error {
	reason, err := l.free(ctx)
	if reason != nil {
		return l.loss(reason)
	}
	return err
}

// free releases the lease. It returns why the lease had been lost, if it had,
// and why Redis has not confirmed the release, if it has not.
func (l *Lease) free(ctx context.Context) (reason, err error) {
	t := &l.ticket
	l.release.Do(func() {
		t.engine.mu.Lock()
		defer t.engine.mu.Unlock()
		t.expire(mono.Now())
		t.interrupt(errReleased)
		l.removal = t.shard.Submit(t.removal(), shard.Lasting)
		t.end(errReleased)
	})
	if reason = t.ended; !errors.Is(reason, errReleased) {
		l.removal.Dwell(cleanupGrace)
		return reason, nil
	}
	answer, err := l.removal.Linger(ctx, cleanupGrace)
	switch {
	case err != nil || answer.Line == "ok":
		return nil, err
	case answer.Line != "gone":
		return nil, failure(l.name, answer.Line)
	case t.timeLeft(mono.Now()) > 0:
		return errGone, nil
	}
	// It was ours when the holder let go, and ran out while the release was on its way.
	return nil, nil
}

// held returns nil while the lease lasts.
func (l *Lease) held() error {
	t := &l.ticket
	t.engine.mu.Lock()
	defer t.engine.mu.Unlock()
	t.expire(mono.Now())
	if errors.Is(t.ended, errReleased) {
		return fmt.Errorf("%w: %q: %w", ErrNotHeld, l.name, errReleased)
	}
	return l.loss(t.ended)
}

// loss returns the error for a lease that has ended for a reason other than its release.
func (l *Lease) loss(reason error) error {
	if reason == nil || errors.Is(reason, errReleased) {
		return nil
	}
	return lost(ErrLost, l.name, reason)
}

// LeaseFrom returns the lease whose context ctx is or derives from, or nil. It
// gives the function that Do runs its token.
func LeaseFrom(ctx context.Context) *Lease {
	lease, _ := ctx.Value(leaseKey{}).(*Lease)
	return lease
}

type leaseKey struct{}

type leaseContext struct {
	context.Context
	lease *Lease
}

// Err checks the deadline itself: after a pause of the process, the holder may
// run before the keeper does.
func (c *leaseContext) Err() error {
	l := c.lease
	if l.scoped {
		_ = l.parent.Err() // which may be another lease's, with its own deadline to check
	}
	if c.Context.Err() == nil && l.ticket.timeLeft(mono.Now()) <= 0 {
		_ = l.held()
	}
	return c.Context.Err()
}

func (c *leaseContext) Value(key any) any {
	if key == (leaseKey{}) {
		return c.lease
	}
	return c.Context.Value(key)
}
