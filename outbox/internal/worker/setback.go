package worker

import (
	"time"

	"github.com/holdfast/holdfast/internal/bell"
)

// setback paces one goroutine's attempts while they fail.
type setback struct{ failures int }

// note takes the outcome of a call to the database. After a failure it logs it,
// unless the last one failed too, and pauses for longer each time.
func (s *setback) note(w *Worker, doing string, err error) {
	if err == nil && s.failures == 0 || w.life.Err() != nil {
		return
	}
	w.mu.Lock()
	w.trouble = err
	w.mu.Unlock()
	switch {
	case err == nil:
		w.Log.Info("outbox: the database answers again", "failures", s.failures)
		s.failures = 0
		return
	case s.failures%100 == 0:
		w.Log.Warn("outbox: cannot "+doing+"; trying again", "error", err)
	}
	s.failures++
	bell.Sleep(w.life, min(5*time.Millisecond<<min(s.failures, 10), w.TTL/30))
}
