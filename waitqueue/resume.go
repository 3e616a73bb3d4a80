package waitqueue

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/google/uuid"

	"github.com/holdfast/holdfast/internal/mono"
	"github.com/holdfast/holdfast/internal/shard"
)

// Refresh sets the time left of the object lock with the given id.
func (q *Queue) Refresh(ctx context.Context, id string, d time.Duration) error {
	if err := (&settings{fixedTTL: d, ttl: d}).check(); err != nil {
		return err
	}
	lease, err := q.parseID(ctx, id)
	if err != nil {
		return err
	}
	if _, err = q.ask(ctx, "refresh", lease, shard.Millis(d)); err == nil {
		q.engine.notify("check", lease, "") // a holder in this process need not wait to hear
	}
	return err
}

// Resume returns a lease for the object lock with the given id. It follows the lock's time, and renews nothing.
func (q *Queue) Resume(ctx context.Context, id string) (*Lease, error) {
	return q.resume(ctx, "resume", id)
}

// Promote is Resume that first turns an optimistic lock into an exclusive one, with a new token.
func (q *Queue) Promote(ctx context.Context, id string) (*Lease, error) {
	return q.resume(ctx, "promote", id)
}

func (q *Queue) resume(ctx context.Context, verb, id string) (*Lease, error) {
	parsed, err := q.parseID(ctx, id)
	if err != nil {
		return nil, err
	}
	lease := &Lease{parent: ctx}
	t := &lease.ticket
	if err := q.lane().follow(t, q.field, parsed); err != nil {
		return nil, err
	}

	sent := mono.Now()
	line, err := q.ask(ctx, verb, parsed, rand.Int64N(1<<50)) //nolint:gosec // tells one promotion from another
	if err == nil {
		held := readEntry(q.name, &line)
		lease.exclusive = held.Mode.excludes()
		err = t.resume(held, sent)
	}
	if err != nil {
		t.discard()
		return nil, err
	}
	return lease, nil
}

// follow registers t for a ticket that exists already, before the request, as a notice can overtake the answer.
func (l *lane) follow(t *ticket, field string, id uuid.UUID) error {
	l.engine.mu.Lock()
	defer l.engine.mu.Unlock()
	if isClosed(l.engine.refusing) {
		return ErrClosed
	}
	t.lane, t.field, t.id = l, field, id
	l.engine.register(t)
	return nil
}

func (t *ticket) resume(held entry, sent mono.Instant) error {
	now := mono.Now()
	t.lane.engine.mu.Lock()
	defer t.lane.engine.mu.Unlock()
	t.claim, t.token = &claim{object: newObject(held.Argument), mode: held.Mode}, held.Token
	t.prolong(shard.Answer{Sent: sent}, held.TimeLeft)
	if t.ended == nil && t.timeLeft(now) <= 0 {
		t.end(errExpired)
	}
	switch {
	case isClosed(t.lane.engine.refusing):
		return ErrClosed
	case t.ended != nil:
		return fmt.Errorf("%w: %s on %q: %w", ErrNotHeld, t.id, held.Name, t.ended)
	}
	t.leased, t.ttl, t.renewUntil = true, max(held.TimeLeft, MinTTL), now
	t.lane.engine.keeper.plan(t, now, t.interval())
	if t.unchecked {
		t.lane.engine.keeper.hasten(t, now)
	}
	return nil
}
