package worker

import "github.com/holdfast/holdfast/internal/store"

// sweeping is how far the sweep has come.
type sweeping struct {
	sweepDue bool
	sweepAll bool // and not only its next page
	sweptTo  store.Sweep
	// sweptAhead is how many releases must go before the sweep's next page, so that claims go on between its pages.
	sweptAhead int
}

// sweepAnew asks for a whole pass.
func (s *sweeping) sweepAnew() { s.sweepDue, s.sweepAll, s.sweptTo = true, true, store.Sweep{} }

// sweep has the next free keys looked at, in case a job was left parked: by a crash,
// or behind one whose last worker has gone, or at a gate that nobody has a timer for.
func (w *Worker) sweep(from store.Sweep, all bool) error {
	page, err := w.session.Sweep(w.life, from, w.TTL/beats, mostJobs)
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case err != nil:
		w.sweepDue, w.sweepAll = true, w.sweepAll || all
		return err
	case w.sweepAll: // anew, meanwhile
	case len(page.Releases) == mostJobs:
		// Tenants can come faster than a page for each beat would clear their gates away.
		w.sweptTo, w.sweepAll, w.sweepDue = page.Next, all, w.sweepDue || all || page.Overdue > mostJobs/2
	default:
		w.sweptTo = store.Sweep{}
	}
	w.releases = append(w.releases, page.Releases...)
	w.sweptAhead = len(w.releases)
	return nil
}
