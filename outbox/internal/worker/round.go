package worker

import (
	"time"

	"github.com/holdfast/holdfast/internal/mono"
	"github.com/holdfast/holdfast/internal/store"
)

// claimKeyed claims from the queues that have keys or limits, and frees keys.
func (w *Worker) claimKeyed(wants []store.Want, releases []store.Release) error {
	if len(wants) == 0 && len(releases) == 0 {
		return nil
	}
	var result store.KeyResult
	err := w.claim(func(claim store.Claim) (_ []*store.Job, err error) {
		result, err = w.session.ClaimKeyed(w.life, store.KeyRound{Claim: claim, Wants: wants, Releases: releases, Limits: w.limitsOf})
		return result.Jobs, err
	}, func() { w.followRound(wants, result) })
	if err == nil {
		for id := range result.Ready {
			if _, full := result.Full[id.Name]; !full {
				w.Announce(id)
			}
		}
	}
	return err
}

func (w *Worker) followRound(wants []store.Want, result store.KeyResult) {
	w.releases = append(w.releases, result.Again...)
	for key, rest := range result.Later {
		w.lookLater(key, rest)
	}
	for _, name := range result.Paused {
		w.pauses[name] = true
	}
	got := map[string]int{}
	for _, job := range result.Jobs {
		got[job.Name]++
	}
	for _, want := range wants {
		q := w.queues[want.Queue]
		rest, full := result.Full[want.Name]
		if !full || rest > 0 {
			q.shutTill = mono.Now().Add(rest)
		}
		if !full && got[want.Name] < want.Count {
			w.emptied = append(w.emptied, q)
		}
		// Where most jobs must wait, look further each time for those that need not.
		if q.reach = 0; result.Parked[q.Queue] > want.Reach/2 {
			q.reach = min(4*want.Reach, mostJobs)
		}
		// Jobs are woken in their old places, so rounds begin at the front unless that is slow.
		q.timed(want.From, result.Search, w.Poll)
		looked := result.Looked[q.Queue]
		if q.frontAt = 0; looked.Jobs > 0 {
			q.place = looked.From
		}
		if looked.Jobs == want.Reach {
			w.list(q)
		} else if !full {
			w.ranDry(q, want.From)
		}
	}
	for id := range result.Ready {
		if _, full := result.Full[id.Name]; full {
			w.list(w.queue(id))
		}
	}
}

// lookLater has a gate looked at when its rate allows. If this worker is gone by then, another's sweep does that.
func (w *Worker) lookLater(key string, rest time.Duration) {
	if timer := w.timers[key]; timer != nil {
		timer.Reset(rest)
		return
	}
	w.timers[key] = time.AfterFunc(rest, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if delete(w.timers, key); w.open.Err() == nil {
			w.releases = append(w.releases, store.Release{Key: key})
			w.claimer.Ring()
		}
	})
}

func (w *Worker) limitsOf(name string) (store.Limits, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if k := w.kinds[name]; k != nil {
		return k.cluster, true
	}
	return store.Limits{}, false
}
