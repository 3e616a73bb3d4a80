package worker

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/holdfast/holdfast/internal/mono"
)

var errCutOff = errors.New("outbox: the worker has lost touch with the database")

// term is a stretch of time in which the worker is certain not to be taken for dead.
// A job runs only in the term in which its claim was sent.
type term struct {
	ctx      context.Context // nil between terms
	cancel   context.CancelCauseFunc
	deadline atomic.Int64 // a mono.Instant, which termContext reads without the lock
	alarm    *time.Timer
	// lenientUntil gives other workers time to come back from an outage that may just have ended.
	lenientUntil mono.Instant
}

func (t *term) overdue(now mono.Instant) bool { return int64(now) >= t.deadline.Load() }

// termContext is the context of a term's turns.
type termContext struct {
	context.Context
	worker *Worker
}

// Err checks the deadline itself: after a pause of the process, a handler may run before the alarm does.
func (c *termContext) Err() error {
	if c.Context.Err() == nil && c.worker.term.overdue(mono.Now()) {
		c.worker.checkTerm()
	}
	return c.Context.Err()
}

func (w *Worker) checkTerm() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.inTerm(mono.Now())
}

// inTerm checks the deadline itself: after a pause of the process, the alarm may come late.
func (w *Worker) inTerm(now mono.Instant) bool {
	if w.term.overdue(now) {
		w.endTerm(errCutOff)
	}
	return w.term.ctx != nil
}

func (w *Worker) endTerm(cause error) {
	if w.term.ctx != nil {
		w.term.cancel(cause)
		w.term.alarm.Stop()
		w.term.ctx = nil
		w.returnWaiting(mono.Never)
		w.claimer.Ring()
	}
}

// extendTerm takes in a heartbeat that was sent at the given time.
func (w *Worker) extendTerm(sent mono.Instant) {
	now := mono.Now()
	if w.inTerm(now) {
		w.term.alarm.Stop()
	} else {
		if w.term.deadline.Load() != 0 {
			w.term.lenientUntil = now.Add(2 * w.TTL / beats)
		} else if !w.Brief {
			w.term.lenientUntil = now.Add(w.TTL / beats / 2)
		}
		ctx, cancel := context.WithCancelCause(w.work)
		w.term.ctx, w.term.cancel = &termContext{ctx, w}, cancel
		w.claimer.Ring()
	}
	deadline := sent.Add(w.TTL - w.TTL/beats)
	w.term.deadline.Store(int64(deadline))
	w.term.alarm = time.AfterFunc(deadline.Sub(now), w.checkTerm)
}
