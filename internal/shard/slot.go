package shard

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/holdfast/holdfast/internal/mono"
)

const (
	// Callers hear of an outage when a batch has failed twice and for persistence,
	// or has had no answer for patience. That leaves time for one resend after
	// go-redis's default read timeout.
	persistence = 500 * time.Millisecond
	patience    = 6 * time.Second

	firstPause, longestPause = 5 * time.Millisecond, 250 * time.Millisecond

	// A caller sends for itself only where answers come within quick, and leaves
	// the batch to a sender after ownTry.
	quick  = 2 * time.Millisecond
	ownTry = 20 * time.Millisecond
)

type slotState int

const (
	free slotState = iota
	sending
	orphaned // its caller's own try has failed
)

// slot sends one batch at a time, and resends it under the same sequence number
// until Redis answers. The script replays its answer to a batch that has run.
type slot struct {
	shard *Shard
	batch
	watchdog *time.Timer

	// Bounds a caller's own try. Many in a row share it, since a timer costs as much as the rest of a try.
	try        context.Context
	endTry     context.CancelFunc
	triedSince mono.Instant

	// Guarded by shard.mu.
	state   slotState
	calls   []*call
	sent    mono.Instant // when the batch first left
	failure error        // why the last try failed
	stuck   bool         // callers have been told of the outage
	watched bool         // the watchdog is set
}

func newSlot(s *Shard, field string) *slot {
	sl := &slot{shard: s, batch: batch{slot: field}, endTry: func() {}}
	sl.watchdog = time.AfterFunc(time.Duration(mono.Never), sl.checkSilence)
	sl.watchdog.Stop()
	return sl
}

// fill takes a batch from the front of the line. It needs shard.mu.
func (sl *slot) fill() {
	s := sl.shard
	n := min(len(s.pending), MaxBatch)
	// Clean-up goes first, which makes room for the rest and keeps like operations together.
	for _, cleanUp := range []bool{true, false} {
		for _, c := range s.pending[:n] {
			if (c.mode == lasting) == cleanUp && c.wanted() {
				c.sent, c.inSlot = true, true
				sl.calls, sl.ops = append(sl.calls, c), append(sl.ops, c.op)
			}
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
	s.inFlight++
	s.Convoys.count(+1)
	sl.state, sl.sent = sending, mono.Now()
	sl.sequence, sl.dated = sl.sequence+1, sl.sent
	if !sl.watched {
		sl.watched = true
		sl.watchdog.Reset(persistence)
	}
}

// tryOnce sends the batch from its caller's goroutine.
func (sl *slot) tryOnce() {
	s := sl.shard
	if sl.try == nil || sl.dated.Sub(sl.triedSince) > ownTry/4 {
		sl.endTry()
		sl.try, sl.endTry = context.WithTimeout(context.Background(), ownTry)
		sl.triedSince = sl.dated
	}
	sl.inConvoy = false // which would not end with the try
	if s.evaluate(sl.try, &sl.batch) == nil {
		sl.settle(nil)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	sl.state, s.lone = orphaned, false
	s.work.Signal()
}

// deliver sends the batch until Redis answers or refuses it, or ctx ends.
func (sl *slot) deliver(ctx context.Context) {
	sl.inConvoy = sl.shard.Convoys != nil
	err := sl.shard.evaluate(ctx, &sl.batch)
	for pause := firstPause; errors.Is(err, ErrUnavailable); pause = min(2*pause, longestPause) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
		sl.prepareResend(err)
		err = sl.shard.evaluate(ctx, &sl.batch)
	}
	sl.settle(err)
}

// prepareResend blanks the operations whose callers have left. If an earlier
// copy has run, that changes nothing. If none has, they never will.
func (sl *slot) prepareResend(err error) {
	sl.shard.mu.Lock()
	defer sl.shard.mu.Unlock()
	failedBefore := sl.failure != nil
	sl.failure, sl.dated = err, mono.Now()
	if age := sl.dated.Sub(sl.sent); age >= patience || (failedBefore && age >= persistence) {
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
	if sl.watched = !sl.shard.closed && sl.state != free; !sl.watched {
		return
	}
	age := mono.Now().Sub(sl.sent)
	sl.watchdog.Reset(persistence - age%persistence)
	if age < persistence { // it was set for an earlier batch
		return
	}
	sl.shard.reroute(context.Background()) // so that the resend finds a primary that has been replaced
	if age < patience {
		return
	}
	if sl.failure == nil {
		sl.failure = sl.shard.noteOutage(errSilent)
	}
	sl.reportOutage()
}

// reportOutage fails this slot's calls, and those in line if no slot is left to take them.
func (sl *slot) reportOutage() {
	s := sl.shard
	sl.stuck = true
	fail(sl.calls, sl.failure, everyCall)
	if s.inFlight >= steadySlots && !slices.ContainsFunc(s.slots, func(other *slot) bool { return other.state != free && !other.stuck }) {
		fail(s.pending, sl.failure, everyCall)
		s.pending = slices.DeleteFunc(s.pending, func(c *call) bool { return !c.wanted() })
	}
}

// settle hands out the batch's result and frees the slot.
func (sl *slot) settle(err error) {
	s := sl.shard
	var again []*call
	answered, now := make([]*call, 0, MaxBatch), mono.Now()

	s.mu.Lock()
	for i, c := range sl.calls {
		if c.inSlot = false; c.undo != nil {
			s.enqueue(c.undo)
		}
		switch {
		case err != nil:
			c.fail(err)
		case sl.answers[i] == Again && c.wanted():
			again = append(again, c)
		case !c.finished:
			c.finished, c.answer = true, sl.answer(i, sl.sent, now)
			answered = append(answered, c)
		}
	}
	s.pending = slices.Insert(s.pending, 0, again...)
	s.lone = len(sl.calls) == 1 && now.Sub(sl.sent) < quick
	clear(sl.calls)
	sl.calls, sl.ops, sl.state, sl.failure, sl.stuck = sl.calls[:0], sl.ops[:0], free, nil, false
	s.inFlight--
	s.Convoys.count(-1)
	s.noteDrained()
	s.waking.Add(int64(len(answered)))
	s.nudge()
	s.mu.Unlock()

	// Only now, or the first callers to wake would queue up on the mutex.
	for _, c := range answered {
		c.done <- struct{}{}
	}
}
