package waitqueue

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/holdfast/holdfast/internal/mono"
	"github.com/holdfast/holdfast/internal/shard"
)

var errTooSlow = fmt.Errorf("%w: the grant ended before it arrived", ErrUnavailable)

// Acquire waits its turn for permits, through an outage of Redis too.
func (q *Queue) Acquire(ctx context.Context, permits int, options []Option) (*Lease, error) {
	return q.acquire(ctx, &demand{permits: permits, mode: shard.Waiting, settings: q.settings.with(options)})
}

// TryAcquire takes permits if that is possible now without passing a waiter.
func (q *Queue) TryAcquire(ctx context.Context, permits int, options []Option) (*Lease, error) {
	return q.acquire(ctx, &demand{permits: permits, mode: shard.Plain, settings: q.settings.with(options)})
}

// demand is what one call asks for.
type demand struct {
	settings
	permits  int
	access   Mode       // of a reader-writer or object lock
	claimant string     // the owner given on the call itself
	mode     shard.Mode // Plain for a try
	scoped   bool       // the lease is Do's, and ends with the call
}

func (q *Queue) acquire(ctx context.Context, d *demand) (*Lease, error) {
	if q.engine.tracer == nil {
		return q.obtain(ctx, d) // which keeps the stacks of a crowd of callers shallow
	}
	call := Acquisition{Kind: q.kind, Name: q.name, Mode: d.access, Priority: d.priority, Try: d.mode == shard.Plain}
	return q.engine.traced(ctx, call, func() (*Lease, error) { return q.obtain(ctx, d) })
}

func (q *Queue) obtain(ctx context.Context, d *demand) (*Lease, error) {
	if err := cmp.Or(d.check(), q.checkDemand(d), q.check(ctx)); err != nil {
		return nil, err
	}
	wait, cancel := d.limit(ctx)
	defer cancel()
	for {
		lease := &Lease{parent: ctx, scoped: d.scoped, exclusive: q.kind == Mutex || d.access.excludes()}
		err := q.attempt(wait, &lease.ticket, d)
		switch {
		case err == nil:
			return lease, nil
		case d.mode == shard.Plain && isEnding(err):
			return nil, errTooSlow
		case d.mode == shard.Plain || !startsOver(wait, err):
			return nil, err
		}
	}
}

// Access is Acquire, or TryAcquire without wait, for a reader-writer or object lock.
func (q *Queue) Access(ctx context.Context, access Mode, wait bool, options []Option) (*Lease, error) {
	d := q.access(access, options)
	if !wait {
		d.mode = shard.Plain
	}
	return q.acquire(ctx, &d)
}

func (q *Queue) access(access Mode, options []Option) demand {
	d := demand{settings: q.settings.with(options), mode: shard.Waiting, access: access, claimant: settings{}.with(options).owner}
	if access != Shared {
		d.permits = 1
	}
	return d
}

func (q *Queue) checkDemand(d *demand) error {
	if q.kind == RWMutex || q.kind == Object {
		return d.access.check()
	}
	return checkCount("the permit count", d.permits)
}

// limit applies WithWait to ctx.
func (s *settings) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	if s.wait == 0 {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, s.wait)
}

// startsOver reports whether a call that waits goes on after err, with a new
// ticket. The shard paces its reports of an outage, so this needs no pause.
func startsOver(ctx context.Context, err error) bool {
	gaveUp := errors.Is(err, ErrClosed) || (ctx.Err() != nil && errors.Is(err, ctx.Err()))
	return !gaveUp && (isEnding(err) || errors.Is(err, ErrUnavailable))
}

// request returns the operation that asks for d.
func (q *Queue) request(d *demand) shard.Op {
	op := shard.Op{Field: q.field, Action: shard.Action{Verb: "take", Number: shard.Millis(d.lifetime()), Request: shard.Request{
		Kind: string(q.kind), Size: q.size, Permits: d.permits, Priority: int(d.priority), Owner: cmp.Or(d.owner, q.engine.label),
	}}}
	if d.mode == shard.Waiting {
		op.Request.Place = d.place()
	}
	if q.object != nil {
		op.Verb = "claim"
		q.object.claim(&op.Request, d.access, d.claimant, d.note)
	} else if d.permits > q.size {
		op.Verb = "take_more"
	}
	return op
}

// attempt makes t a lease, or leaves nothing of it behind.
func (q *Queue) attempt(ctx context.Context, t *ticket, d *demand) error {
	if q.object != nil {
		t.claim = &claim{object: q.object, mode: d.access}
	}
	l, op := q.lane(), q.request(d)
	l.Cover(d.unaware())
	answer, err := l.file(ctx, t, &op, d.mode)
	if err != nil {
		return err
	}
	var doubtful bool
	switch line := answer.Line; line.Next() {
	case "held":
		doubtful = answer.Took > d.lifetime()/2
	case "queued":
		doubtful, err = t.awaitGrant(ctx, d, answer)
		answer = shard.Answer{}
	default:
		t.discard()
		return q.refusal(op, answer.Line)
	}
	if err == nil {
		answer, err = t.confirm(ctx, d, answer, doubtful)
	}
	if err == nil {
		err = t.lease(d, answer)
	}
	if err != nil {
		return t.abandon(ctx, err)
	}
	return nil
}

// awaitGrant waits in line. The grant has only what was left of the place, so it
// needs confirming if that is too little, or if its time must count from now. It
// also does if its notice came before the answer: nothing says which is the newer.
// And where there are replicas, a notice does not say that they have the grant.
func (t *ticket) awaitGrant(ctx context.Context, d *demand, queued shard.Answer) (doubtful bool, err error) {
	t.lane.engine.mu.Lock()
	overtaken := t.token != 0
	t.update(queued, mono.Now())
	t.lane.engine.mu.Unlock()

	err = t.wait(ctx, t.lane.engine.refusing)
	return overtaken || d.fixedTTL != 0 || t.timeLeft(mono.Now()) < d.lifetime()/2 || t.lane.Replicated(), err
}

// confirm renews a grant if it is doubtful, and again for as long as the replicas do not have it.
func (t *ticket) confirm(ctx context.Context, d *demand, answer shard.Answer, doubtful bool) (_ shard.Answer, err error) {
	for doubtful || (answer.Unreplicated && t.hear(answer)) {
		if answer.Unreplicated && d.mode == shard.Plain {
			return answer, t.lane.Unreplicated()
		}
		answer, err = t.lane.Do(ctx, t.op("hold", d.lifetime()), d.mode)
		doubtful = false
	}
	return answer, err
}

// lease takes in the answer, if there is a new one, and turns the granted ticket
// into a lease, unless it is too late for that.
func (t *ticket) lease(d *demand, answer shard.Answer) error {
	now := mono.Now()
	t.lane.engine.mu.Lock()
	defer t.lane.engine.mu.Unlock()
	t.update(answer, now)
	switch {
	case isClosed(t.lane.engine.refusing):
		return ErrClosed
	case t.ended != nil:
		return t.ended
	case t.token == 0 || t.timeLeft(now) <= 0:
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
