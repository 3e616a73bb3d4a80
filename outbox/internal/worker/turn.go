package worker

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/holdfast/holdfast/internal/bell"
	"github.com/holdfast/holdfast/internal/mono"
	"github.com/holdfast/holdfast/internal/store"
)

// longestWait is how long a claimed job waits for a slot before other workers may have it.
const longestWait = 250 * time.Millisecond

// Turn is one claimed job's stay in the worker. It and its Job are used again, so a Handler's Run must keep neither.
type Turn struct {
	// Context ends when the job is cancelled, or the worker is interrupted or may be taken for dead.
	Context context.Context
	// Result is the handler's to fill in. It starts as Returned.
	store.Result

	interrupt context.CancelCauseFunc // ends its Context once it has started
	worker    *Worker
	queue     *queue
	since     mono.Instant // when it was claimed, and then when it started
	aside     bool
	seated    chan struct{} // closed when it has a slot again
}

var spareTurns = sync.Pool{New: func() any { return new(Turn) }}

// Lag returns how long the job has been waiting to run, by the database's clock.
func (t *Turn) Lag() time.Duration {
	return time.Duration(max(0, t.worker.session.Now()-max(t.Job.DueAt, t.Job.CreatedAt))) * time.Microsecond
}

// turns decides which claimed job runs next.
type turns struct {
	lined    []*queue // those that have waiting turns, by priority and then the longest unserved first
	started  map[*Turn]struct{}
	resuming []*Turn // aside, and now waiting for a slot
	aside    int
	hiring   bool // a new goroutine is on its way to start a turn
}

// accept takes in the jobs of a claim that was sent in the term with the given context.
func (w *Worker) accept(term context.Context, jobs []*store.Job) {
	now := mono.Now()
	w.progress += len(jobs)
	var q *queue
	for _, job := range jobs {
		if id := job.Queue(); q == nil || q.Queue != id {
			q = w.queue(id)
		}
		t := spareTurns.Get().(*Turn) //nolint:forcetypeassert // it has nothing else
		*t = Turn{Context: term, Result: store.Result{Job: job, Outcome: store.Returned}, worker: w, queue: q, since: now}
		w.hold(q, +1)
		switch {
		case !w.inTerm(now) || term != w.term.ctx || w.open.Err() != nil || w.quarantine.suspect != nil:
			w.conclude(t)
		case t.Alone():
			w.isolate(t, now)
		default:
			if len(q.waiting) == 0 {
				w.lined = joinRank(w.lined, q)
			}
			q.waiting = append(q.waiting, t)
		}
	}
	w.fill()
}

// fill sees to it that every turn starts that can. It adds one goroutine at a time, each of
// which adds the next, so quick jobs are run by a few whose stacks have grown already.
func (w *Worker) fill() {
	if w.quarantine.suspect == nil {
		w.resuming = slices.DeleteFunc(w.resuming, w.reseat)
	}
	if !w.hiring && w.upNext() != nil {
		w.hiring = true
		w.handlers.Go(w.serve)
	}
}

// upNext returns the turn that should start now, if there is one.
func (w *Worker) upNext() *Turn {
	if w.quarantine.suspect != nil {
		// Unsaved results would be lost to its crash.
		if w.quarantine.started || w.process.running > 0 || w.saving > 0 {
			return nil
		}
		return w.quarantine.suspect
	}
	if w.process.running < w.process.size {
		for _, q := range w.lined {
			if q.hasSlot() {
				return q.waiting[0]
			}
		}
	}
	return nil
}

// start gives a slot to the turn that is up next, and returns it.
func (w *Worker) start(now mono.Instant) *Turn {
	defer w.fill()
	w.inTerm(now)
	t := w.upNext()
	if t == nil {
		return nil
	}
	q := t.queue
	q.occupy(+1)
	t.since, w.started[t] = now, struct{}{}
	own := Heedful{Source: t.Context}
	own.Context, t.interrupt = context.WithCancelCause(t.Context)
	t.Context = own
	if w.quarantine.started = t == w.quarantine.suspect; !w.quarantine.started {
		i := slices.Index(w.lined, q)
		q.waiting[0], q.waiting = nil, q.waiting[1:]
		if w.lined = slices.Delete(w.lined, i, i+1); len(q.waiting) > 0 {
			w.lined = joinRank(w.lined, q)
		}
	}
	return t
}

// serve runs turns for as long as one can start.
func (w *Worker) serve() {
	w.mu.Lock()
	w.hiring = false
	t := w.start(mono.Now())
	w.mu.Unlock()
	defer func() {
		if t != nil { // its handler has called runtime.Goexit
			w.finish(t, false)
		}
	}()
	for t != nil {
		if t.prepare() {
			t.queue.run(t)
		}
		t = w.finish(t, true)
	}
}

// prepare does what the claim has left undone, and reports whether the turn can go on.
func (t *Turn) prepare() bool {
	var err error
	w := t.worker
	if t.Job.Payload == nil {
		t.Job.Payload, err = w.session.Payload(w.life, t.Job.ID)
	}
	if err == nil && t.Alone() {
		err = w.session.MarkAlone(w.life, t.Job)
	}
	if err != nil {
		w.Log.Warn("outbox: cannot prepare a job; it goes back", "name", t.Job.Name, "id", t.Job.ID, "error", err)
		bell.Sleep(w.open, w.TTL/30)
	}
	return err == nil && t.Context.Err() == nil
}

// finish ends a turn that was started. It returns the next one if the caller can run it.
func (w *Worker) finish(t *Turn, canRun bool) *Turn {
	t.interrupt(nil)
	now := mono.Now()
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.started, t)
	if t.aside {
		w.setAside(t, false)
	} else {
		t.queue.occupy(-1)
		t.queue.finished(now, now.Sub(t.since))
		w.quarantine.slowest = max(w.quarantine.slowest, now.Sub(t.since))
	}
	w.conclude(t)
	if len(w.due) > 0 {
		w.claimer.Ring()
	}
	if !canRun || len(w.resuming) > 0 {
		w.fill()
		return nil
	}
	return w.start(now)
}

// conclude passes a turn's result to the saver. It is the last use of the turn.
func (w *Worker) conclude(t *Turn) {
	if t == w.quarantine.suspect {
		w.quarantine.suspect, w.quarantine.started = nil, false
	}
	w.hold(t.queue, -1)
	t.Job.Payload = nil
	w.unsaved, w.saving = append(w.unsaved, t.Result), w.saving+1
	w.saver.Ring()
	*t = Turn{}
	spareTurns.Put(t)
}

// returnWaiting gives back the jobs that were claimed before the given time and have not started.
func (w *Worker) returnWaiting(before mono.Instant) {
	w.lined = slices.DeleteFunc(w.lined, func(q *queue) bool {
		for len(q.waiting) > 0 && q.waiting[0].since < before {
			q.pace = pace{} // it has proved wrong
			w.conclude(q.waiting[0])
			q.waiting[0], q.waiting = nil, q.waiting[1:]
		}
		return len(q.waiting) == 0
	})
	if before == mono.Never && w.quarantine.suspect != nil && !w.quarantine.started {
		w.conclude(w.quarantine.suspect)
	}
}
