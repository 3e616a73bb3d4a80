package worker

import (
	"github.com/holdfast/holdfast/internal/mono"
	"github.com/holdfast/holdfast/internal/store"
	"github.com/holdfast/holdfast/outbox/internal/hint"
)

// Heard takes in a hint.
func (w *Worker) Heard(note hint.Note) {
	w.mu.Lock()
	if note == (hint.Note{}) {
		w.surveyBy(0)
	} else {
		w.stir(note)
	}
	w.mu.Unlock()
	w.claimer.ring()
}

func (a *agenda) surveyBy(at mono.Instant) {
	a.surveyAt = min(a.surveyAt, at)
}

// ranDry follows up a claim that got less than it asked for, where it may have skipped a job that nobody took.
func (w *Worker) ranDry() {
	if w.Store.Overreaches {
		w.surveyBy(mono.Now().Add(2 * surveyGap))
	}
}

// survey is the poll. It also finds when the next delayed job is due.
func (w *Worker) survey() error {
	began := mono.Now()
	view, err := w.session.Survey(w.life, w.id)
	now := mono.Now()
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil {
		w.surveyNow = true
		return err
	}
	w.restTill = now.Add(max(surveyGap, min(4*now.Sub(began), w.TTL/beats)))
	w.obey(view)
	for _, s := range view.Sightings {
		switch q := w.queue(s.Queue); {
		case q == nil || q.paused:
		case s.Wait > 0:
			w.surveyBy(now.Add(s.Wait))
		default:
			q.shutTill = 0
			if w.list(q); q.cluster.Name == (store.Limit{}) { // Drain does not wait for a limit
				w.progress++
			}
		}
	}
	return nil
}

// sweep has the next free keys looked at, in case a job was left parked: by a crash,
// or behind one whose last worker has gone, or at a gate that nobody has a timer for.
func (w *Worker) sweep() error {
	releases, overdue, err := w.session.FreeKeys(w.life, w.sweptTo, w.TTL/beats, mostJobs)
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil {
		w.sweepDue = true
		return err
	}
	if len(releases) == mostJobs {
		// Tenants can come faster than a page for each beat would clear their gates away.
		w.sweptTo, w.sweepDue = releases[mostJobs-1].Key, w.sweepDue || w.sweepAll || overdue > mostJobs/2
	} else {
		w.sweptTo, w.sweepAll = "", false
	}
	w.releases = append(w.releases, releases...)
	w.sweptAhead = len(w.releases)
	return nil
}
