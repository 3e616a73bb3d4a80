package waitqueue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/holdfast/holdfast/internal/mono"
	"github.com/holdfast/holdfast/internal/shard"
)

// Lease is one hold on a lock. Its methods are safe for concurrent use.
type Lease struct {
	ticket ticket
	parts  []*Lease         // of LockAll's lease, whose own ticket has only its context
	parent context.Context  // the acquiring call's
	ended  func(loss error) // tells the tracer, if there is one

	releasing sync.Mutex // guards what follows
	dropped   bool       // Redis has answered the release
	wasGone   bool       // and no longer had the lease

	scoped    bool // the lease's context ends with parent
	exclusive bool
}

// first returns the lease's ticket, or that of its first part.
func (l *Lease) first() *ticket {
	if l.parts != nil {
		return &l.parts[0].ticket
	}
	return &l.ticket
}

// eachHold yields the lease's parts, or the lease if it has none.
func (l *Lease) eachHold(yield func(*Lease) bool) {
	if l.parts == nil {
		yield(l)
	}
	slices.Values(l.parts)(yield)
}

// ID returns the lease's UUID, by which any process can release or extend it.
// For LockAll, ID, Name and Token are those of the first name in byte order.
func (l *Lease) ID() string { return l.first().id.String() }

// Name returns the name of the lock.
func (l *Lease) Name() string { return shard.Unescape(l.first().field) }

// Token returns the fencing token, which is higher than that of any earlier
// grant of the lock. Have storage refuse a token lower than one it has seen.
func (l *Lease) Token() int64 { return l.first().token }

// Tokens returns the token of each name that the lease holds.
func (l *Lease) Tokens() map[string]int64 {
	tokens := map[string]int64{}
	for part := range l.eachHold {
		tokens[part.Name()] = part.Token()
	}
	return tokens
}

// TimeLeft returns how long the lease will last at least, should Redis answer no more.
// It is 0 once the lease has ended. A reset or a release by id can end it sooner.
func (l *Lease) TimeLeft() time.Duration {
	if l.held() != nil {
		return 0
	}
	now, left := mono.Now(), MaxTTL
	for part := range l.eachHold {
		left = min(left, part.ticket.timeLeft(now))
	}
	return max(left, 0)
}

// Detach ends the lease's context, and has this process forget the lease without releasing
// it. The lock stays until its time is up or it is released by id, and Release then does nothing.
func (l *Lease) Detach() {
	defer l.traceEnd(nil)
	for part := range l.eachHold {
		part.releasing.Lock()
		part.dropped = true
		part.ticket.discard()
		part.releasing.Unlock()
	}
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
	if l.parts != nil {
		return l.eachPart(func(part *Lease) error { return part.Extend(ctx, d) })
	}
	t := &l.ticket
	answer, err := t.lane.Do(ctx, t.op("extend", d), shard.Plain)
	if err == nil && !t.hear(answer) {
		err = failure(l.Name(), answer.Line)
	} else if answer.Unreplicated {
		err = t.lane.Unreplicated()
	}
	if ended := l.held(); ended != nil {
		return ended
	}
	return err
}

// Release ends the lease's context and then frees the lock. It is safe to defer:
// it works when ctx has ended, and may be called again.
//
// It returns ErrLost if the lease had ended already. After ErrUnavailable or
// ctx's error the release goes on in the background, and expiry backs it up.
func (l *Lease) Release(ctx context.Context) error {
	reason, err := l.free(ctx)
	if l.traceEnd(reason); reason != nil {
		return l.loss(reason)
	}
	return err
}

// free releases the lease. It returns why the lease had been lost, if it had,
// and why Redis has not confirmed the release, if it has not.
func (l *Lease) free(ctx context.Context) (reason, err error) {
	if l.parts != nil {
		return l.freeParts(ctx)
	}
	l.releasing.Lock()
	defer l.releasing.Unlock()
	now := mono.Now()
	before := l.ticket.letGo(now)
	if before != nil && !errors.Is(before, errReleased) {
		_, _ = l.drop(over, now) // it may free the lock a little sooner
		return before, nil
	}
	gone, err := l.drop(ctx, now)
	// Past the deadline, the lease may just have run out while the release was on its way.
	l.wasGone = l.wasGone || (gone && before == nil && l.ticket.timeLeft(mono.Now()) > 0)
	if l.wasGone {
		return errGone, nil
	}
	return nil, err
}

// longLease is the time left from which a release waits for replicas. A failover that undoes
// the release of a shorter lease only costs what a crash of its holder would.
const longLease = time.Minute

// drop takes the lease out of Redis, unless that is done. It reports whether it was there no longer.
func (l *Lease) drop(ctx context.Context, now mono.Instant) (gone bool, err error) {
	if l.dropped {
		return false, nil
	}
	t := &l.ticket
	answer, err := t.lane.Drop(ctx, t.field, t.id, t.timeLeft(now) > longLease)
	t.discard()
	if err == nil && answer.Line != "ok" && answer.Line != "gone" {
		err = failure(l.Name(), answer.Line)
	} else if answer.Unreplicated {
		err = t.lane.Unreplicated()
	}
	l.dropped = err == nil
	return answer.Line == "gone", err
}

// letGo ends a lease on this side, and returns why it had ended before, if it had.
func (t *ticket) letGo(now mono.Instant) error {
	t.lane.engine.mu.Lock()
	defer t.lane.engine.mu.Unlock()
	t.expire(now)
	before := t.ended
	t.interrupt(errReleased)
	if t.claim == nil || before != nil {
		return before
	}
	for twin := t.lane.engine.tickets[t.id]; twin != nil; twin = twin.twin {
		if twin != t {
			twin.end(errReleasedByID)
		}
	}
	return nil
}

// held returns nil while the lease lasts.
func (l *Lease) held() error {
	e := l.first().lane.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	now := mono.Now()
	for part := range l.eachHold {
		t := &part.ticket
		switch t.expire(now); {
		case errors.Is(t.ended, errReleased):
			return fmt.Errorf("%w: %q: %w", ErrNotHeld, part.Name(), errReleased)
		case t.ended != nil:
			return part.loss(t.ended)
		}
	}
	return nil
}

// loss returns the error for a lease that has ended for a reason other than its release.
func (l *Lease) loss(reason error) error {
	if reason == nil || errors.Is(reason, errReleased) {
		return nil
	}
	return lost(ErrLost, l.Name(), reason)
}
