package shard

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"time"

	"github.com/holdfast/holdfast/internal/mono"
)

const (
	// Callers that do not wait for a lock hear of an outage when a batch has
	// failed twice and for persistence, or has had no answer for patience.
	persistence = 500 * time.Millisecond
	patience    = 5 * time.Second

	firstPause, longestPause = 5 * time.Millisecond, 250 * time.Millisecond
)

// slot sends one batch at a time, and resends it under the same sequence number
// until Redis answers. The script replays its answer to a batch that has run.
type slot struct {
	shard    *Shard
	field    string
	sequence int64
	ops      []Op
	watchdog *time.Timer

	// Guarded by shard.mu.
	calls   []*Call
	sent    mono.Instant // when the batch first left
	failure error        // why the last try failed
	stuck   bool         // callers have been told of the outage
}

func (sl *slot) run(ctx context.Context) {
	sl.watchdog = time.AfterFunc(patience, sl.checkSilence)
	defer sl.watchdog.Stop()
	for sl.fill() {
		answers, err := sl.deliver(ctx)
		if sl.settle(answers, err) > 1 {
			// The callers just answered are about to call again. Let them join the next batch.
			runtime.Gosched()
		}
	}
}

// fill waits for calls and takes them. It returns false once the shard is closed.
func (sl *slot) fill() bool {
	s := sl.shard
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.pending) == 0 && !s.overdue && !s.closed {
		s.work.Wait()
	}
	if s.closed {
		return false
	}

	n := min(len(s.pending), MaxBatch)
	for _, c := range s.pending[:n] {
		if c.wanted() {
			c.sent, c.inSlot = true, true
			sl.calls, sl.ops = append(sl.calls, c), append(sl.ops, c.op)
		}
	}
	clear(s.pending[:n])
	if n == len(s.pending) {
		s.pending = s.pending[:0]
	} else {
		s.pending = s.pending[n:]
		s.work.Signal()
	}
	s.overdue = false
	sl.sequence++
	sl.sent = mono.Now()
	sl.watchdog.Reset(patience)
	return true
}

// deliver sends the batch until Redis answers or refuses it, or ctx ends.
func (sl *slot) deliver(ctx context.Context) ([]string, error) {
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		answers, err := sl.shard.evaluate(ctx, sl.field, sl.sequence, sl.ops)
		if !errors.Is(err, ErrUnavailable) {
			return answers, err
		}
		select {
		case <-time.After(pause):
			sl.prepareResend(err)
		case <-ctx.Done():
			return nil, ErrClosed
		}
	}
}

// prepareResend blanks the operations whose callers have left. If an earlier
// copy has run, that changes nothing. If none has, they never will.
func (sl *slot) prepareResend(err error) {
	sl.shard.mu.Lock()
	defer sl.shard.mu.Unlock()
	failedBefore := sl.failure != nil
	sl.failure = err
	if failedBefore && mono.Now().Sub(sl.sent) >= persistence {
		sl.reportOutage()
	}
	for i, c := range sl.calls {
		if !c.wanted() {
			sl.ops[i] = skip
		}
	}
}

func (sl *slot) checkSilence() {
	sl.shard.mu.Lock()
	defer sl.shard.mu.Unlock()
	if sl.shard.closed || mono.Now().Sub(sl.sent) < patience || sl.sent == 0 {
		return
	}
	if sl.failure == nil {
		sl.failure = errSilent
		sl.shard.outage.Store(&errSilent)
	}
	sl.reportOutage()
	sl.watchdog.Reset(persistence)
}

// reportOutage fails the calls that are not Patient: this slot's, and those in
// line if no slot is left to take them.
func (sl *slot) reportOutage() {
	s := sl.shard
	fail := func(calls []*Call) {
		for _, c := range calls {
			if c.mode != Patient {
				c.finish(Answer{}, sl.failure)
			}
		}
	}
	sl.stuck = true
	fail(sl.calls)
	if !slices.ContainsFunc(s.slots, func(other *slot) bool { return !other.stuck }) {
		fail(s.pending)
		s.pending = slices.DeleteFunc(s.pending, func(c *Call) bool { return !c.wanted() })
	}
}

// settle hands out the batch's result and frees the slot. It returns the batch's size.
func (sl *slot) settle(answers []string, err error) int {
	s := sl.shard
	s.mu.Lock()
	defer s.mu.Unlock()
	var unfinished []*Call
	for i, c := range sl.calls {
		c.inSlot = false
		switch {
		case s.closed:
		case err != nil:
			c.finish(Answer{}, err)
		case answers[i] == again:
			unfinished = append(unfinished, c)
		default:
			c.finish(Answer{Line: answers[i], Sent: sl.sent}, nil)
		}
		if c.undo != nil {
			s.enqueue(c.undo)
		}
	}
	s.pending = slices.Insert(s.pending, 0, unfinished...)

	size := len(sl.calls)
	clear(sl.calls)
	sl.calls, sl.ops, sl.sent, sl.failure, sl.stuck = sl.calls[:0], sl.ops[:0], 0, nil, false
	s.noteDrained()
	return size
}
