package worker

import (
	"errors"
	"slices"

	"github.com/holdfast/holdfast/internal/mono"
	"github.com/holdfast/holdfast/internal/store"
	"github.com/holdfast/holdfast/outbox/internal/hint"
)

func (w *Worker) nextClaim() store.Claim {
	w.claims++
	return store.Claim{Worker: w.id, Number: w.claims}
}

// beginClaims takes the queues off the due list before the claim is sent, so that a hint that comes meanwhile counts.
func (w *Worker) beginClaims(now mono.Instant, shares []share) func() error {
	var plain, keyed []store.Want
	for _, s := range shares {
		if s.due = false; s.cluster.Name != (store.Limit{}) {
			s.shutTill = mono.Never // until the round or a hint says otherwise
		}
		want := store.Want{Queue: s.Queue, Count: s.count, From: s.from(now), Reach: max(s.count, min(s.reach, w.most)/len(shares))}
		if s.inRounds() {
			keyed = append(keyed, want)
		} else {
			plain = append(plain, want)
		}
	}
	w.due = slices.DeleteFunc(w.due, func(q *queue) bool { return !q.due })
	n := min(len(w.releases), 2*mostJobs)
	releases := w.releases[:n:n]
	w.releases, w.sweptAhead = w.releases[n:], max(0, w.sweptAhead-n)

	return func() error {
		err := w.claimPlain(plain)
		if err == nil {
			err = w.claimKeyed(keyed, releases)
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		w.yield(w.emptied)
		if w.emptied = w.emptied[:0]; err != nil {
			w.releases, w.surveyNow, w.most = append(w.releases, releases...), true, max(1, w.most/2)
		} else {
			w.most = min(2*w.most, mostJobs)
		}
		return err
	}
}

// claim makes a claim with send. If that succeeds, it runs then under the lock, and starts the jobs.
func (w *Worker) claim(send func(store.Claim) ([]*store.Job, error), then func()) error {
	w.mu.Lock()
	claim, term := w.nextClaim(), w.term.ctx
	w.mu.Unlock()
	if term == nil {
		return errCutOff
	}
	jobs, err := send(claim)

	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case errors.Is(err, store.ErrEvicted) && term == w.term.ctx:
		w.evicted()
	case err != nil:
		w.lost = claim.Number
	default:
		then()
		w.accept(term, jobs)
		w.claimedAt = mono.Now()
	}
	return err
}

func (w *Worker) claimPlain(wants []store.Want) error {
	if len(wants) == 0 {
		return nil
	}
	var jobs []*store.Job
	began := mono.Now()
	return w.claim(func(claim store.Claim) (_ []*store.Job, err error) {
		jobs, err = w.session.Claim(w.life, claim, wants)
		return jobs, err
	}, func() {
		took := mono.Now().Sub(began)
		rest := jobs // which come in the order of the wants
		for _, want := range wants {
			q, got := w.queues[want.Queue], 0
			for ; len(rest) > 0 && rest[0].Queue() == want.Queue; rest = rest[1:] {
				got, q.place = got+1, rest[0].DueAt
			}
			if q.timed(want.From, took, w.Poll); got == want.Count {
				w.list(q)
			} else {
				w.emptied = append(w.emptied, q)
				w.ranDry(q, want.From)
			}
		}
	})
}

// abandon undoes the claim whose outcome is unknown.
func (w *Worker) abandon() error {
	w.mu.Lock()
	lost, next := store.Claim{Worker: w.id, Number: w.lost}, w.nextClaim()
	w.mu.Unlock()
	if err := w.session.Abandon(w.life, lost, next); err != nil {
		return err
	}
	w.mu.Lock()
	w.lost, w.sweepDue = 0, true
	w.mu.Unlock()
	w.Announce(hint.Note{})
	return nil
}
