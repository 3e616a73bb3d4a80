package waitqueue

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/holdfast/holdfast/internal/bell"
	"github.com/holdfast/holdfast/internal/mono"
	"github.com/holdfast/holdfast/internal/shard"
)

// longestPlace bounds the TTL of a place in line, so that a dead waiter is gone
// soon even if it asked for a long lease.
const longestPlace = defaultTTL

// ticket mirrors a ticket in Redis: a holder's, waiter's, observer's or watcher's
// stake in a lock. News of it comes from answers and from notices, in any order,
// so its state only moves forward: the deadline grows (but see claim), a token is
// set once, and an ended ticket stays ended.
//
// A ticket ends in up to three steps, each of which includes the one before:
//
//	interrupt  stops its renewal, and tells whoever depends on it
//	end        the engine forgets it; discard does that without engine.mu
//	abandon    Redis forgets it
type ticket struct {
	lane    *lane
	field   string
	id      uuid.UUID
	claim   *claim // an object lock's
	watcher bool

	// The mono.Instant before which Redis certainly keeps the ticket.
	deadline atomic.Int64

	context atomic.Pointer[leaseContext] // a lease's, once somebody has asked for it

	// Guarded by engine.mu.
	token  int64 // set by the grant
	ended  error // why
	queued *queued
	twin   *ticket // another with the same id, which only Resume makes
	whole  *Lease  // that LockAll has made it a part of
	upkeep
	leased    bool // a caller has it as a Lease, which ends at the deadline
	awaited   bool // shutdown waits for it
	unchecked bool // its time has changed before it was a lease
}

// queued is what only a ticket that has to wait needs.
type queued struct {
	blocker string    // the holder last known to be in the way
	changed bell.Bell // rings at the grant and at the end
}

// newID returns a random UUID, as uuid.New would with a system call and an
// allocation. The generator is ChaCha8, seeded by the operating system.
func newID() (id uuid.UUID) {
	binary.BigEndian.PutUint64(id[:8], rand.Uint64()&^0xf000|0x4000) //nolint:gosec // version 4
	binary.BigEndian.PutUint64(id[8:], rand.Uint64()>>2|1<<63)       //nolint:gosec // variant 1
	return id
}

// file registers t under a new id and sends op for it. After an error, t has ended.
func (l *lane) file(ctx context.Context, t *ticket, op *shard.Op, mode shard.Mode) (shard.Answer, error) {
	e := l.engine
	t.lane, t.field, t.id = l, op.Field, newID()
	t.ttl, t.renewUntil = op.Request.Place, mono.Never
	op.ID = t.id
	if err := ctx.Err(); err != nil {
		return shard.Answer{}, l.Explain(err)
	}

	// Shutdown refuses and waits for every ticket but a watcher's.
	t.watcher = op.Verb == "watch"
	e.mu.Lock()
	if isClosed(e.refusing) && !t.watcher {
		e.mu.Unlock()
		return shard.Answer{}, ErrClosed
	}
	e.register(t) // before sending, as a notice can overtake the answer
	t.setAwaited(!t.watcher)
	e.mu.Unlock()

	answer, err := l.File(ctx, op, mode)
	if err != nil {
		t.discard()
	}
	return answer, err
}

// abandon takes a filed ticket out of Redis, and returns err with the last known holder.
func (t *ticket) abandon(ctx context.Context, err error) error {
	_, _ = t.lane.Drop(over, t.field, t.id, false) // it goes on without us, and expiry backs it up
	if blocker := t.discard(); blocker != "" && ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return fmt.Errorf("%w: %w", &BusyError{Name: shard.Unescape(t.field), Owner: blocker}, err)
	}
	return err
}

// over is a context that has ended, for a Drop that is worth only its grace period.
var over = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

func (t *ticket) op(verb string, d time.Duration) *shard.Op {
	return &shard.Op{Field: t.field, ID: t.id, Action: shard.Action{Verb: verb, Number: shard.Millis(d)}}
}

func (t *ticket) timeLeft(now mono.Instant) time.Duration {
	return mono.Instant(t.deadline.Load()).Sub(now)
}

// wait is for a ticket that has heard that it is queued. It returns nil once the
// ticket is granted, or else why it has ended or we gave up.
func (t *ticket) wait(ctx context.Context, stop <-chan struct{}) error {
	for {
		t.lane.engine.mu.Lock()
		granted, ended := t.token != 0, t.ended
		t.lane.engine.mu.Unlock()
		if granted || ended != nil {
			return ended
		}
		select {
		case <-t.queued.changed:
		case <-ctx.Done():
			return t.lane.Explain(ctx.Err())
		case <-stop:
			return ErrClosed
		}
	}
}

// hear takes in an answer, and reports whether it told of a live ticket.
func (t *ticket) hear(answer shard.Answer) bool {
	t.lane.engine.mu.Lock()
	defer t.lane.engine.mu.Unlock()
	return t.update(answer, mono.Now())
}

// discard ends the ticket on this side, and returns the last known holder.
func (t *ticket) discard() (blocker string) {
	t.lane.engine.mu.Lock()
	defer t.lane.engine.mu.Unlock()
	t.end(errReleased)
	if t.queued == nil {
		return ""
	}
	return t.queued.blocker
}

// The methods below need engine.mu.

func (t *ticket) update(answer shard.Answer, now mono.Instant) bool {
	t.expire(now) // news that comes after the deadline does not revive a lease
	line := answer.Line
	switch line.Next() {
	case "held":
		t.grant(line.Int64())
		t.prolong(answer, line.Duration())
	case "queued", "watching":
		t.prolong(answer, line.Duration())
		due := line.Duration()
		if t.queued == nil {
			t.queued = &queued{changed: bell.New()}
		}
		if t.watcher {
			t.lane.expect(line.Int64(), now)
		}
		t.queued.blocker = line.Text()
		// Nobody else may be left to call Redis when the holder's time is up.
		t.lane.engine.keeper.plan(t, now, t.interval())
		t.lane.engine.keeper.hasten(t, now.Add(due))
	case "superseded":
		t.end(ErrSuperseded)
		return false
	case "gone":
		t.end(errGone)
		return false
	default:
		return false
	}
	return true
}

// prolong counts from when the request was sent, and keeps a margin for the
// drift between clocks and for this process to act on the deadline.
// Time that the replicas may not have counts for nothing.
func (t *ticket) prolong(answer shard.Answer, left time.Duration) {
	margin := left/100 + 10*time.Millisecond
	deadline := int64(answer.Sent.Add(left - margin))
	if answer.Unreplicated {
		deadline = min(deadline, t.deadline.Load())
	}
	switch c := t.claim; {
	case c == nil:
		t.deadline.Store(max(t.deadline.Load(), deadline))
	case answer.Sent >= c.heard:
		c.heard = answer.Sent
		if t.deadline.Swap(deadline) > deadline && t.leased {
			t.lane.engine.keeper.place(t)
		}
	}
}

func (t *ticket) grant(token int64) {
	if t.token == 0 {
		t.token = token
		t.wake()
	} else if promoted := t.claim != nil && t.claim.mode == Optimistic && token > t.token; token != t.token && !promoted {
		t.end(errGone) // Redis has lost the first grant and made another
	}
}

// renewal keeps the ticket alive, or once that is over only asks how it stands.
func (t *ticket) renewal(now mono.Instant) *shard.Op {
	verb, ttl := "renew", t.ttl
	if t.token != 0 {
		verb = "hold"
	} else if t.watcher {
		verb = "rewatch"
	}
	if now >= t.renewUntil {
		ttl = 0
	}
	return t.op(verb, ttl)
}

func (t *ticket) expire(now mono.Instant) {
	if t.leased && t.ended == nil && t.timeLeft(now) <= 0 {
		t.end(errExpired)
	}
}

func (t *ticket) end(reason error) {
	t.interrupt(reason)
	t.lane.engine.unregister(t)
	t.setAwaited(false)
}

func (t *ticket) interrupt(reason error) {
	if t.ended != nil {
		return
	}
	t.ended = reason
	t.lane.engine.keeper.forget(t)
	if t.whole != nil {
		t.whole.stopRenewing()
	}
	t.wake()
	if c := t.context.Load(); c != nil {
		c.end(reason)
	}
}

func (t *ticket) wake() {
	if t.queued != nil {
		t.queued.changed.Ring()
	}
}

func (t *ticket) setAwaited(awaited bool) {
	switch {
	case awaited && !t.awaited:
		t.lane.engine.await(+1)
	case !awaited && t.awaited:
		t.lane.engine.await(-1)
	}
	t.awaited = awaited
}
