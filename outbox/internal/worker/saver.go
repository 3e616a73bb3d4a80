package worker

import (
	"slices"

	"github.com/holdfast/holdfast/internal/mono"
	"github.com/holdfast/holdfast/internal/store"
)

// One save has at most mostJobs results. It moves about so many bytes, and has so many
// errors, each of which may need a statement of its own.
const (
	saveBytes  = 16 << 20
	saveErrors = 200
)

// saveResults records results as they come, many at a time. Those of a save that fails go
// to the back, and the next is half as big, so neither a slow batch nor one bad result stops the rest.
func (w *Worker) saveResults() {
	var pace setback
	var batch []store.Result
	for limit := mostJobs; w.life.Err() == nil; {
		clear(batch)
		batch = w.nextResults(batch, limit)
		if len(batch) == 0 {
			w.saver.Wait(w.life, w.TTL)
			continue
		}
		err := w.session.Save(w.life, batch)
		if err == nil {
			limit = min(2*limit, mostJobs)
			w.saved(batch)
		} else {
			limit = max(1, len(batch)/2)
			w.unsave(batch)
		}
		pace.note(w, "save results", err)
	}
}

func (w *Worker) nextResults(batch []store.Result, limit int) []store.Result {
	w.mu.Lock()
	defer w.mu.Unlock()
	n := 0
	for size, errors := 0, 0; n < min(len(w.unsaved), limit) && size < saveBytes && errors < saveErrors; n++ {
		size += w.unsaved[n].Job.Size
		errors += min(1, len(w.unsaved[n].Reason))
	}
	// Both buffers are used again, as growing them anew for each save would cost more than the copy.
	batch = append(batch[:0], w.unsaved[:n]...)
	w.unsaved = slices.Delete(w.unsaved, 0, n)
	return batch
}

func (w *Worker) unsave(batch []store.Result) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, r := range batch {
		r.Resent = true
		w.unsaved = append(w.unsaved, r)
	}
}

// saved follows a batch up.
func (w *Worker) saved(batch []store.Result) {
	now := mono.Now()
	due := map[store.Queue]bool{}
	w.mu.Lock()
	for i := range batch {
		r := &batch[i]
		// One that did not count this time did the time before, unless an eviction has undone its claim.
		r.Counted = r.Counted || (r.Resent && w.registered && r.Job.Claim.Number > w.voided)
		// Keys go only now, so that no job passes one whose result a crash might still lose.
		w.release(r.Job)
		if w.kinds[r.Job.Name].cluster.Name.Running > 0 {
			due[r.Job.Queue()] = true // any worker may have been waiting for its place
		}
		switch {
		case r.Outcome.Final():
		case r.Time == 0:
			due[r.Job.Queue()] = true
		case r.Outcome == store.Returned:
			w.postponedTill = max(w.postponedTill, now.Add(r.Time+surveyGap))
			fallthrough
		default:
			w.surveyBy(now.Add(r.Time))
		}
		if s := r.Successor; s != nil {
			due[s.Queue(&s.Jobs[0])] = true
		}
	}
	w.mu.Unlock()

	for queue := range due {
		w.Announce(queue)
	}
	size := len(batch)
	counted := slices.DeleteFunc(batch, func(r store.Result) bool { return !r.Counted })
	w.Saved(counted)
	for i := range counted {
		counted[i].Job.Recycle()
	}

	w.mu.Lock()
	w.saving -= size
	w.fill()
	w.mu.Unlock()
	w.claimer.Ring()
}

// release has the next round free a job's keys, and look at its tenant's gate.
func (w *Worker) release(job *store.Job) {
	for _, key := range job.Keys {
		w.releases = append(w.releases, store.Release{Key: key, Claim: job.Claim})
	}
	if job.Gate != "" {
		w.releases = append(w.releases, store.Release{Key: job.Gate})
	}
	if id := job.Queue(); id.Keyed {
		w.stir(id) // the next in line is likely of the same name
	}
}
