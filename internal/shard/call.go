package shard

import (
	"context"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/holdfast/holdfast/internal/mono"
)

// Grace is how long a caller whose context has ended still waits for its
// clean-up. With Redis at hand, nothing is left when the call returns.
const Grace = 100 * time.Millisecond

// Mode says what a call is for.
type Mode int

const (
	// Plain calls fail if Redis is unavailable, and are not sent again.
	Plain Mode = iota
	// Waiting calls, whose callers wait for a lock, also fail after Dismiss.
	Waiting
	// lasting calls fail for their caller, but are sent until Redis answers.
	lasting
)

// Answer is the script's answer to one operation.
type Answer struct {
	Line Words
	Sent mono.Instant  // the operation did not run before this
	Took time.Duration // from then until the answer came
	// Unreplicated means that a failover may undo the operation, so nobody may rely on it yet.
	Unreplicated bool
}

// call is an operation on its way.
type call struct {
	op   Op
	mode Mode
	done chan struct{} // receives once answer or err is set

	answer Answer
	err    error

	// Guarded by Shard.mu.
	finished bool
	sent     bool  // some copy has left
	inSlot   bool  // some copy may yet run
	undo     *call // to submit once none can
}

// calls holds those that were answered, to which the shard has no reference left.
var calls = sync.Pool{New: func() any { return &call{done: make(chan struct{}, 1)} }}

func newCall(op *Op, mode Mode) *call {
	c, _ := calls.Get().(*call)
	*c = call{mode: mode, done: c.done}
	c.op = *op
	return c
}

// Do runs an operation. If it returns an error, the operation may have run, but
// is not sent again.
func (s *Shard) Do(ctx context.Context, op *Op, mode Mode) (Answer, error) {
	c := newCall(op, mode)
	s.submit(c)
	s.wait(ctx, c)
	return s.result(c)
}

// File is Do for an operation that files a ticket. If it returns an error, the
// ticket is dropped once the operation can no longer run.
func (s *Shard) File(ctx context.Context, op *Op, mode Mode) (Answer, error) {
	c := newCall(op, mode)
	s.submit(c)
	if s.wait(ctx, c); c.err != nil {
		if undo := s.undo(c); undo != nil {
			s.dwell(undo, context.Canceled)
			_, _ = s.result(undo) // it goes on without us, and expiry backs it up
		}
	}
	return s.result(c)
}

// Drop gives up a ticket. It waits until Grace after ctx has ended, and goes on
// in the background if it has to give up. Only a binding drop waits for replicas.
func (s *Shard) Drop(ctx context.Context, field string, id uuid.UUID, binding bool) (Answer, error) {
	c := newDrop(field, id)
	if binding {
		c.op.Number = 1
	}
	s.submit(c)
	select {
	case <-c.done:
	case <-ctx.Done():
		s.dwell(c, ctx.Err())
	}
	return s.result(c)
}

func newDrop(field string, id uuid.UUID) *call {
	return newCall(&Op{Field: field, ID: id, Action: Action{Verb: "drop"}}, lasting)
}

func (s *Shard) wait(ctx context.Context, c *call) {
	select {
	case <-c.done:
	case <-ctx.Done():
		s.withdraw(c, ctx.Err())
	}
}

func (s *Shard) withdraw(c *call, err error) {
	err = s.Explain(err)
	s.mu.Lock()
	c.fail(err)
	s.mu.Unlock()
	<-c.done
}

// undo returns the call that drops c's ticket, or nil if c never left.
func (s *Shard) undo(c *call) *call {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !c.sent || s.closed {
		return nil
	}
	undo := newDrop(c.op.Field, c.op.ID)
	if c.inSlot {
		c.undo = undo
	} else {
		s.enqueue(undo)
	}
	return undo
}

// dwell waits for c for the length of Grace, and then withdraws it with err.
func (s *Shard) dwell(c *call, err error) {
	select {
	case <-c.done:
	case <-time.After(Grace):
		s.withdraw(c, err)
	}
}

// result is the last step of every call.
func (s *Shard) result(c *call) (Answer, error) {
	if c.err != nil {
		return Answer{}, c.err
	}
	answer := c.answer
	calls.Put(c)
	if s.waking.Add(-1) == 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.nudge()
	}
	return answer, nil
}

// fail gives the caller an error, unless it has a result. It needs Shard.mu.
func (c *call) fail(err error) {
	if !c.finished {
		c.finished, c.err = true, err
		c.done <- struct{}{}
	}
}

// wanted reports whether the operation should still be sent.
func (c *call) wanted() bool { return !c.finished || c.mode == lasting }
