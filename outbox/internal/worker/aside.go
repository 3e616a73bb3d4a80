package worker

import (
	"context"
	"slices"

	"github.com/holdfast/holdfast/internal/mono"
)

// mostAside is how many of a queue's jobs may wait outside a slot before no more are claimed from it.
const mostAside = 1000

// Open returns a context that ends when the worker begins to shut down.
func (t *Turn) Open() context.Context { return t.worker.open }

// StepAside gives up the turn's slot while it waits for something else.
func (t *Turn) StepAside() {
	w := t.worker
	w.mu.Lock()
	defer w.mu.Unlock()
	t.queue.occupy(-1)
	w.setAside(t, true)
	w.fill()
	w.claimer.Ring()
}

// setAside moves a turn out of the jobs that its queue holds, or back in.
func (w *Worker) setAside(t *Turn, aside bool) {
	change := -1
	if t.aside = aside; aside {
		change = +1
	}
	w.aside += change
	t.queue.aside += change
	w.hold(t.queue, -change)
}

// Resume waits for a slot, ahead of jobs that have not started. It reports whether it got one before ctx ended.
func (t *Turn) Resume(ctx context.Context) bool {
	w := t.worker
	w.mu.Lock()
	defer w.mu.Unlock()
	if !t.aside {
		return true
	}
	t.seated, w.resuming = make(chan struct{}), append(w.resuming, t)
	w.fill()

	w.mu.Unlock()
	select {
	case <-t.seated:
	case <-ctx.Done():
	}
	w.mu.Lock()
	w.resuming = slices.DeleteFunc(w.resuming, func(other *Turn) bool { return other == t })
	return !t.aside
}

// reseat gives a slot to a turn that is resuming, and reports whether there was one.
func (w *Worker) reseat(t *Turn) bool {
	if !t.queue.hasSlot() {
		return false
	}
	t.queue.occupy(+1)
	t.since = mono.Now()
	w.setAside(t, false)
	close(t.seated)
	return true
}
