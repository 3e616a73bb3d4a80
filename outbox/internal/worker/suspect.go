package worker

import (
	"time"

	"github.com/holdfast/holdfast/internal/mono"
)

// suspectAfter is how many crashes it takes for a job to run alone.
const suspectAfter = 2

// quarantine runs a job that may be what kills its workers with no other beside it.
type quarantine struct {
	suspect *Turn // no other turn starts while there is one
	started bool
	// slowest is the longest that a handler has taken. One that takes far longer may never
	// end, so the suspect then makes way, and the worker takes none until refuseTill.
	slowest    time.Duration
	refuseTill mono.Instant
}

// Alone reports whether the turn runs with no other beside it, and so must not wait for anything.
func (t *Turn) Alone() bool { return t.Job.Crashes >= suspectAfter && !t.Job.CrashedAlone }

// isolate takes in a suspect.
func (w *Worker) isolate(t *Turn, now mono.Instant) {
	if now < w.quarantine.refuseTill {
		t.Time = w.quarantine.refuseTill.Sub(now)
		w.conclude(t)
		return
	}
	w.returnWaiting(mono.Never)
	w.quarantine.suspect = t
}

// dismissSuspect gives up on a suspect that has waited too long for the others to end.
func (w *Worker) dismissSuspect(now mono.Instant) {
	q := &w.quarantine
	patience := max(w.TTL/beats, 2*q.slowest)
	if t := q.suspect; t != nil && !q.started && now.Sub(t.since) > patience {
		q.refuseTill, t.Time = now.Add(4*patience), 4*patience
		w.conclude(t)
		w.fill()
	}
}
