package worker

import (
	"errors"
	"maps"
	"slices"

	"github.com/holdfast/holdfast/internal/store"
)

// ErrCancelled is why the context of a cancelled job's handler ends.
var ErrCancelled = errors.New("outbox: the job was cancelled")

var errPaused = errors.New("outbox: the job's name is paused")

// obey takes in the pauses and cancels that a survey has found. It only sends jobs back:
// the store sees to it that a cancelled one goes to the history instead.
func (w *Worker) obey(view store.View) {
	for name, k := range w.kinds {
		k.paused = view.Paused[name]
	}
	if !maps.Equal(w.pauses, view.Paused) { // a name that is resumed may have jobs at gates
		w.pauses = view.Paused
		w.sweepAnew()
	}
	if len(view.Paused) == 0 && len(view.Cancelled) == 0 {
		return
	}
	w.due = slices.DeleteFunc(w.due, func(q *queue) bool {
		q.due = !q.paused
		return q.paused
	})

	cancelled := func(t *Turn) bool { return view.Cancelled[t.Job.ID] == t.Job.Claim.Number }
	for t := range w.started {
		if cancelled(t) {
			t.interrupt(ErrCancelled)
		} else if t.queue.paused && t.aside {
			t.interrupt(errPaused)
		}
	}
	w.recall(func(t *Turn) bool { return t.queue.paused || cancelled(t) })
}

// recall gives back those of the jobs that have not started for which unwanted is true.
func (w *Worker) recall(unwanted func(*Turn) bool) {
	sendBack := func(t *Turn) bool {
		if !unwanted(t) {
			return false
		}
		w.conclude(t)
		return true
	}
	w.lined = slices.DeleteFunc(w.lined, func(q *queue) bool {
		q.waiting = slices.DeleteFunc(q.waiting, sendBack)
		return len(q.waiting) == 0
	})
	if t := w.quarantine.suspect; t != nil && !w.quarantine.started && sendBack(t) {
		w.fill()
	}
}
