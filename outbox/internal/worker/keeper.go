package worker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/holdfast/holdfast/internal/mono"
	"github.com/holdfast/holdfast/internal/store"
	"github.com/holdfast/holdfast/outbox/internal/hint"
)

// beats is how many heartbeats fit in the TTL. A worker stops its handlers one beat
// before others may take it for dead.
const beats = 6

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

// evicted takes in the news that the worker was taken for dead.
func (w *Worker) evicted() {
	w.endTerm(errCutOff)
	w.registered, w.voided = false, w.claims
	w.keeper.Ring()
}

func (w *Worker) keepAlive() {
	var pace setback
	// The first pause is as long as a new worker's leniency.
	for pause := w.TTL / beats / 2; w.life.Err() == nil; pause = w.TTL / beats {
		if pace.failures == 0 {
			w.keeper.Wait(w.life, pause)
		}
		pace.note(w, "send a heartbeat", w.beat(w.life))
	}
}

// beat registers what is new, renews the worker's life, and recovers the jobs of dead workers.
func (w *Worker) beat(ctx context.Context) error {
	if err := w.register(ctx); err != nil {
		return err
	}
	sent := mono.Now()
	dead, err := w.session.Heartbeat(ctx, w.id, w.TTL)

	w.mu.Lock()
	switch {
	case errors.Is(err, store.ErrEvicted):
		w.evicted()
	case err == nil && w.registered:
		w.extendTerm(sent)
	}
	lenient := sent < w.term.lenientUntil
	w.mu.Unlock()

	if len(dead) > 0 && err == nil && !lenient {
		err = w.recover(ctx, dead)
	}
	w.mu.Lock()
	w.sweepDue = true
	w.mu.Unlock()
	w.claimer.Ring()
	return err
}

// register adds the worker and all its names if it is new or was evicted, or else its new names.
func (w *Worker) register(ctx context.Context) error {
	w.mu.Lock()
	newcomers, last, known := w.newcomers, store.Claim{Worker: w.id, Number: w.claims}, w.registered
	var names []string
	if !known {
		names = slices.Collect(maps.Keys(w.kinds))
	}
	w.mu.Unlock()
	if known && len(newcomers) == 0 {
		return nil
	}
	for _, h := range newcomers {
		names = append(names, h.Name)
	}
	// Only a worker that knows it has lost everything may bring its row back.
	if err := w.session.Register(ctx, store.Worker{Last: last, New: !known, Label: label(), TTL: w.TTL, Names: names}); err != nil {
		return err
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	for _, h := range newcomers {
		w.enrol(h)
	}
	w.newcomers, w.surveyNow = w.newcomers[len(newcomers):], true
	if !known {
		w.registered = true
	}
	return nil
}

func label() string {
	host, _ := os.Hostname()
	return fmt.Sprintf("%+.255q, process %d", host, os.Getpid())
}

// recover evicts dead workers, for no longer than a beat.
func (w *Worker) recover(ctx context.Context, dead []int64) error {
	until := mono.Now().Add(w.TTL / beats)
	for _, worker := range dead {
		jobs, err := w.session.Evict(ctx, worker)
		if jobs > 0 {
			w.Log.Warn("outbox: recovered the jobs of a dead worker", "worker", worker, "jobs", jobs)
			w.Announce(hint.Note{})
		}
		if err != nil || mono.Now() > until {
			return err
		}
	}
	return nil
}
