package waitqueue

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/holdfast/holdfast/internal/mono"
	"github.com/holdfast/holdfast/internal/shard"
)

// longestPlace bounds the TTL of a place in line, so that a dead waiter is gone
// soon even if it asked for a long lease.
const longestPlace = defaultTTL

// ticket mirrors a ticket in Redis: a holder's, waiter's, observer's or watcher's
// stake in a lock. News of it comes from answers and from notices, in any order,
// so its state only moves forward: the deadline grows, a token is set once, and
// an ended ticket stays ended.
type ticket struct {
	engine *Engine
	shard  *shard.Shard
	field  string
	id     string

	// The mono.Instant before which Redis certainly keeps the ticket.
	deadline atomic.Int64

	// Guarded by engine.mu.
	token   int64         // set by the grant
	leased  bool          // a caller has it as a Lease, which ends at the deadline
	awaited bool          // shutdown waits for it
	ended   error         // why
	blocker string        // the holder last known to be in the way
	changed chan struct{} // closed at the grant or the end, if someone waits for either
	onEnd   func(reason error)
	upkeep
}

// file registers t under a new id and sends op for it. The caller must end t.
func (e *Engine) file(ctx context.Context, t *ticket, s *shard.Shard, op shard.Op, r request, mode shard.Mode) (*shard.Call, shard.Answer, error) {
	t.engine, t.shard, t.field, t.id = e, s, op.Field, uuid.NewString()
	t.ttl, t.renewUntil = r.place, mono.Never
	r.id, r.client = t.id, e.client
	op.Subject = r.encode()

	// A watch goes on until Close. All else is refused once shutdown begins.
	refusing := e.refusing
	if op.Verb == "watch" {
		refusing = nil
	}
	e.mu.Lock()
	if refusing != nil && e.phase != running {
		e.mu.Unlock()
		return nil, shard.Answer{}, ErrClosed
	}
	e.tickets[t.id] = t // before sending, as a notice can overtake the answer
	t.setAwaited(refusing != nil)
	e.mu.Unlock()

	call := s.Submit(op, mode)
	answer, err := call.Wait(ctx, refusing)
	return call, answer, err
}

func (t *ticket) renewal(ttl time.Duration) shard.Op {
	return shard.Op{Field: t.field, Verb: "renew", Subject: t.id, Number: millis(ttl)}
}

func (t *ticket) removal() shard.Op {
	return shard.Op{Field: t.field, Verb: "drop", Subject: t.id}
}

func (t *ticket) timeLeft(now mono.Instant) time.Duration {
	return mono.Instant(t.deadline.Load()).Sub(now)
}

// wait returns nil once the ticket is granted, or else why it has ended or we gave up.
func (t *ticket) wait(ctx context.Context, stop <-chan struct{}) error {
	t.engine.mu.Lock()
	if t.token != 0 || t.ended != nil {
		defer t.engine.mu.Unlock()
		return t.ended
	}
	changed := make(chan struct{})
	t.changed = changed
	t.engine.mu.Unlock()

	select {
	case <-changed:
		return t.wait(ctx, stop)
	case <-ctx.Done():
		return t.shard.Explain(ctx.Err())
	case <-stop:
		return ErrClosed
	}
}

// hear takes in an answer, and reports whether it told of a live ticket.
func (t *ticket) hear(answer shard.Answer) bool {
	t.engine.mu.Lock()
	defer t.engine.mu.Unlock()
	return t.update(answer, mono.Now())
}

// discard ends the ticket on this side, and returns the last known holder.
func (t *ticket) discard() (blocker string) {
	t.engine.mu.Lock()
	defer t.engine.mu.Unlock()
	t.end(errReleased)
	return t.blocker
}

// The methods below need engine.mu.

func (t *ticket) update(answer shard.Answer, now mono.Instant) bool {
	t.expire(now) // news that comes after the deadline does not revive a lease
	line := words(answer.Line)
	switch line.next() {
	case "held":
		t.grant(line.int64())
		t.prolong(answer.Sent, line.duration())
	case "queued":
		t.prolong(answer.Sent, line.duration())
		due := line.duration()
		t.blocker = line.text()
		// Nobody else may be left to call Redis when the holder's time is up.
		t.engine.keeper.plan(t, now, t.interval())
		t.engine.keeper.hasten(t, now.Add(max(due, shortestPause)))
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
func (t *ticket) prolong(sent mono.Instant, left time.Duration) {
	margin := left/100 + 10*time.Millisecond
	t.deadline.Store(max(t.deadline.Load(), int64(sent.Add(left-margin))))
}

func (t *ticket) grant(token int64) {
	if t.token == 0 {
		t.token = token
		t.wake()
	}
}

func (t *ticket) expire(now mono.Instant) {
	if t.leased && t.ended == nil && t.timeLeft(now) <= 0 {
		t.end(errExpired)
	}
}

// end is interrupt, and the engine forgets the ticket.
func (t *ticket) end(reason error) {
	t.interrupt(reason)
	delete(t.engine.tickets, t.id)
	t.setAwaited(false)
}

// interrupt stops the ticket's renewal and tells whoever depends on it.
func (t *ticket) interrupt(reason error) {
	if t.ended != nil {
		return
	}
	t.ended = reason
	t.engine.keeper.forget(t)
	t.wake()
	if t.onEnd != nil {
		t.onEnd(reason)
	}
}

func (t *ticket) wake() {
	if t.changed != nil {
		close(t.changed)
		t.changed = nil
	}
}

func (t *ticket) setAwaited(awaited bool) {
	switch {
	case awaited && !t.awaited:
		t.engine.await(+1)
	case !awaited && t.awaited:
		t.engine.await(-1)
	}
	t.awaited = awaited
}
