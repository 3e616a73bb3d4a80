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
	w.claimer.Ring()
}

func (a *agenda) surveyBy(at mono.Instant) {
	a.surveyAt = min(a.surveyAt, at)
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
