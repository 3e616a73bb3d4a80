package waitqueue

import (
	"cmp"
	"context"
	"fmt"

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
		lease := &Lease{parent: ctx, scoped: d.scoped}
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
	op := q.op("take", shard.Millis(d.lifetime()))
	op.Request.Permits, op.Request.Priority, op.Request.Owner = d.permits, int(d.priority), cmp.Or(d.owner, q.engine.label)
	if d.mode == shard.Patient {
		op.Request.Place = d.place()
	}
	if d.permits > q.size {
		op.Verb = "take_more"
	}

	answer, err := q.lane().file(ctx, t, op, d.mode)
	if err != nil {
		return err
	}
	// A grant lacks its full time if its answer was slow, and a grant to a waiter
	// has only what was left of its place. A renewal confirms such a grant.
	var short bool
	switch line := answer.Line; line.Next() {
	case "held":
		short = mono.Now().Sub(answer.Sent) > d.lifetime()/2
	case "queued":
		t.hear(answer)
		err = t.wait(ctx, q.engine.refusing)
		short = d.fixedTTL != 0 || t.timeLeft(mono.Now()) < d.lifetime()/2
	default:
		t.discard()
		return q.refusal(op, answer.Line)
	}
	if err == nil && short {
		answer, err = t.lane.Do(ctx, t.op("renew", d.lifetime()), d.mode)
	}
	if err == nil {
		err = t.lease(d, answer)
	}
	if err != nil {
		return t.abandon(ctx, err)
	}
	return nil
}

// lease takes in the latest answer and turns the granted ticket into a lease,
// unless it is too late for that.
func (t *ticket) lease(d demand, answer shard.Answer) error {
	now := mono.Now()
	t.lane.engine.mu.Lock()
	defer t.lane.engine.mu.Unlock()
	t.update(answer, now)
	switch {
	case t.lane.engine.phase != running:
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
	t.lane.engine.keeper.plan(t, now, min(t.interval(), t.timeLeft(now)/3))
	return nil
}
