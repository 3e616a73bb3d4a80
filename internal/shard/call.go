package shard

import (
	"context"
	"time"

	"github.com/holdfast/holdfast/internal/mono"
)

// Mode says what becomes of a call while Redis is unavailable.
type Mode int

const (
	// Prompt calls fail, and are not sent again.
	Prompt Mode = iota
	// Patient calls wait for Redis to come back.
	Patient
	// Lasting calls fail for their caller, but are sent until Redis answers.
	Lasting
)

// Answer is the script's answer to one operation.
type Answer struct {
	Line string
	Sent mono.Instant // the operation did not run before this
}

// Call is an operation on its way.
type Call struct {
	shard *Shard
	op    Op
	mode  Mode
	done  chan struct{} // closed once answer or err is set

	answer Answer
	err    error

	// Guarded by shard.mu.
	finished bool
	sent     bool  // some copy has left
	inSlot   bool  // some copy may yet run
	undo     *Call // to submit when no copy can
}

// Wait returns the answer. If ctx ends or stop closes first, it withdraws the call.
func (c *Call) Wait(ctx context.Context, stop <-chan struct{}) (Answer, error) {
	select {
	case <-c.done:
	case <-ctx.Done():
		c.withdraw(ctx.Err())
	case <-stop:
		c.withdraw(ErrClosed)
	}
	return c.answer, c.err
}

// Linger is Wait for a Lasting call, which it gives the grace period after ctx
// has ended. Any number of callers may linger on one call.
func (c *Call) Linger(ctx context.Context, grace time.Duration) (Answer, error) {
	select {
	case <-c.done:
	case <-ctx.Done():
		if !c.Dwell(grace) {
			return Answer{}, c.shard.Explain(ctx.Err())
		}
	}
	return c.answer, c.err
}

// Dwell waits at most d for the call to finish, and reports whether it has.
func (c *Call) Dwell(d time.Duration) bool {
	select {
	case <-c.done:
		return true
	case <-time.After(d):
		return false
	}
}

// Undo submits op as a Lasting call once c, which must be finished, can no
// longer run. It returns nil if c never left.
func (c *Call) Undo(op Op) *Call {
	s := c.shard
	s.mu.Lock()
	defer s.mu.Unlock()
	if !c.sent {
		return nil
	}
	undo := s.newCall(op, Lasting)
	if c.inSlot {
		c.undo = undo
	} else {
		s.enqueue(undo)
	}
	return undo
}

func (c *Call) withdraw(err error) {
	err = c.shard.Explain(err)
	c.shard.mu.Lock()
	defer c.shard.mu.Unlock()
	c.finish(Answer{}, err)
}

// finish gives the caller its result, unless it has one.
func (c *Call) finish(answer Answer, err error) {
	if !c.finished {
		c.finished, c.answer, c.err = true, answer, err
		close(c.done)
	}
}

// wanted reports whether the operation should still be sent.
func (c *Call) wanted() bool { return !c.finished || c.mode == Lasting }
