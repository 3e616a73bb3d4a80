package worker

import (
	"slices"

	"github.com/holdfast/holdfast/internal/mono"
	"github.com/holdfast/holdfast/internal/store"
)

// One save moves at most mostJobs jobs to the history, and about so many bytes.
const saveBytes = 16 << 20

// saveResults records results as they come, many at a time. It tries each batch until it is saved.
func (w *Worker) saveResults() {
	var pace setback
	for w.life.Err() == nil {
		batch := w.nextResults()
		if len(batch) == 0 {
			w.saver.wait(w.life, w.TTL)
			continue
		}
		doubtful := false
		for w.life.Err() == nil {
			err := w.session.Save(w.life, batch)
			if pace.note(w, "save results", err); err == nil {
				w.saved(batch, doubtful)
				break
			}
			doubtful = true
		}
	}
}

func (w *Worker) nextResults() []store.Result {
	w.mu.Lock()
	defer w.mu.Unlock()
	n := 0
	for size := 0; n < min(len(w.unsaved), mostJobs) && size < saveBytes; n++ {
		size += w.unsaved[n].Job.Size + len(w.unsaved[n].Reason)
	}
	batch := w.unsaved[:n:n]
	if w.unsaved = w.unsaved[n:]; len(w.unsaved) == 0 {
		w.unsaved = nil
	}
	return batch
}

// saved follows a batch up. If an earlier try may have saved it, a result that did
// not count this time did then, unless its claim is from before an eviction.
func (w *Worker) saved(batch []store.Result, doubtful bool) {
	now := mono.Now()
	due := map[store.Queue]bool{}
	w.mu.Lock()
	for i := range batch {
		r := &batch[i]
		r.Counted = r.Counted || (doubtful && w.registered && r.Job.Claim.Number > w.voided)
		// Keys go only now, so that no job passes one whose result a crash might still lose.
		for _, key := range r.Job.Keys {
			w.releases = append(w.releases, store.Release{Key: key, Claim: r.Job.Claim})
			w.stir(r.Job.Queue()) // the next in line is likely of the same name
		}
		switch {
		case r.Outcome == store.Completed || r.Outcome == store.Failed:
		case r.Time == 0:
			due[r.Job.Queue()] = true
		case r.Outcome == store.Returned:
			w.postponedTill = max(w.postponedTill, now.Add(r.Time+surveyGap))
			fallthrough
		default:
			w.surveyBy(now.Add(min(r.Time, w.Poll)))
		}
		if s := r.Successor; s != nil {
			due[store.Queue{Name: s.Name, Keyed: len(s.Jobs[0].Keys) > 0}] = true
		}
	}
	w.mu.Unlock()

	for queue := range due {
		w.Announce(queue)
	}
	size := len(batch)
	w.Saved(slices.DeleteFunc(batch, func(r store.Result) bool { return !r.Counted }))

	w.mu.Lock()
	w.saving -= size
	w.fill()
	w.mu.Unlock()
	w.claimer.ring()
}
