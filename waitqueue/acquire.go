package waitqueue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast/holdfast/internal/mono"
	"github.com/holdfast/holdfast/internal/shard"
)

var errTooSlow = fmt.Errorf("%w: the grant ended before it arrived", ErrUnavailable)

// Acquire waits its turn for permits, through an outage of Redis too.
func (q *Queue) Acquire(ctx context.Context, permits int, options []Option) (*Lease, error) {
	return q.acquire(ctx, demand{permits: permits, mode: shard.Patient, settings: q.settings.with(options)})
}

// TryAcquire takes permits if that is possible now without passing a waiter.
func (q *Queue) TryAcquire(ctx context.Context, permits int, options []Option) (*Lease, error) {
	return q.acquire(ctx, demand{permits: permits, mode: shard.Prompt, settings: q.settings.with(options)})
}

// demand is what one call asks for.
type demand struct {
	settings
	permits int
	mode    shard.Mode // Patient waits in line, Prompt is a try
	scoped  bool       // the lease is Do's, and ends with the call
}

func (q *Queue) acquire(ctx context.Context, d demand) (*Lease, error) {
	if err := cmp.Or(d.check(), checkCount("the permit count", d.permits), q.check(ctx)); err != nil {
		return nil, err
	}
	wait, cancel := d.limit(ctx)
	defer cancel()
	for {
		lease := &Lease{name: q.name, parent: ctx, scoped: d.scoped}
		err := q.attempt(wait, &lease.ticket, d)
		switch {
		case err == nil:
			return lease, nil
		case !isEnding(err):
			return nil, err
		case d.mode == shard.Prompt:
			return nil, errTooSlow
		}
	}
}

// limit applies WithWait to ctx.
func (s settings) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	if s.wait == 0 {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, s.wait)
}

// attempt makes t a lease, or leaves nothing of it behind.
func (q *Queue) attempt(ctx context.Context, t *ticket, d demand) error {
	lifetime := d.lifetime()
	r := request{kind: q.kind, size: q.size, permits: d.permits, priority: d.priority, owner: cmp.Or(d.owner, q.engine.label)}
	if d.mode == shard.Patient {
		r.place = min(lifetime, longestPlace)
	}
	op := shard.Op{Field: q.field, Verb: "take", Number: millis(lifetime)}
	if d.permits > q.size {
		op.Verb = "take_more"
	}

	call, answer, err := q.engine.file(ctx, t, q.shard(), op, r, d.mode)
	if err == nil {
		if !t.hear(answer) {
			t.discard()
			return q.refusal(r, answer.Line)
		}
		err = t.wait(ctx, q.engine.refusing)
	}
	if err == nil {
		err = t.confirm(ctx, d, answer)
	}
	if err == nil {
		err = t.lease(d)
	}
	if err != nil {
		return t.abandon(ctx, call, q.name, err)
	}
	return nil
}

// confirm gives a grant its full time where it may lack it. A grant to a waiter
// has only what was left of its place, and any grant's answer may have been slow.
func (t *ticket) confirm(ctx context.Context, d demand, first shard.Answer) error {
	line := words(first.Line)
	handedOver := line.next() == "queued"
	if t.timeLeft(mono.Now()) > d.lifetime()/2 && (!handedOver || d.fixedTTL == 0) {
		return nil
	}
	answer, err := t.shard.Submit(t.renewal(d.lifetime()), d.mode).Wait(ctx, t.engine.refusing)
	if err == nil {
		t.hear(answer)
	}
	return err
}

// lease turns a granted ticket into a lease, unless it is too late for that.
func (t *ticket) lease(d demand) error {
	t.engine.mu.Lock()
	defer t.engine.mu.Unlock()
	now := mono.Now()
	switch {
	case t.engine.phase != running:
		return ErrClosed
	case t.ended != nil:
		return t.ended
	case t.timeLeft(now) <= 0:
		return errExpired
	}

	t.leased, t.ttl, t.renewUntil = true, d.lifetime(), mono.Never
	switch {
	case d.fixedTTL != 0:
		t.renewUntil = now
		t.setAwaited(d.scoped) // otherwise it is meant to outlive the factory
	case d.maxHold != 0:
		t.renewUntil = now.Add(min(d.maxHold, mono.Never.Sub(now)))
	}
	t.engine.keeper.plan(t, now, min(t.interval(), t.timeLeft(now)/3))
	return nil
}

// cleanupGrace is how long a caller whose context has ended still waits for its
// clean-up. With Redis at hand, nothing is left when the call returns.
const cleanupGrace = 100 * time.Millisecond

// abandon removes the ticket that call may have filed, and returns err with the
// last known holder.
func (t *ticket) abandon(ctx context.Context, call *shard.Call, name string, err error) error {
	var undo *shard.Call
	if call != nil {
		undo = call.Undo(t.removal())
	}
	blocker := t.discard()
	if undo != nil {
		undo.Dwell(cleanupGrace) // it goes on without us, and expiry backs it up
	}
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) && blocker != "" {
		return fmt.Errorf("%w: %w", &BusyError{Name: name, Owner: blocker}, err)
	}
	return err
}
