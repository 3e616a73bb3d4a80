package worker

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast/holdfast/internal/mono"
	"github.com/holdfast/holdfast/internal/store"
	"github.com/holdfast/holdfast/outbox/internal/hint"
)

const (
	// surveyGap is the least time between surveys.
	surveyGap = 10 * time.Millisecond
	// linger is how long the next claim waits for the jobs of the last, if their slots would double it.
	linger = time.Millisecond
)

// agenda is what the claimer has to do, besides claiming from the due queues.
type agenda struct {
	claims   int64 // the last claim's number
	voided   int64 // the last that an eviction has undone
	lost     int64 // one whose outcome is unknown, or 0
	releases []store.Release

	surveyAt  mono.Instant // by the poll, a hint or a delayed job
	restTill  mono.Instant // after the last survey, so that claims get most of the time
	surveyNow bool
	claimedAt mono.Instant
	pauses    map[string]bool // the names that the last survey or a later round has seen paused
	sweeping

	timers  map[string]*time.Timer // for the gates that a rate keeps shut
	emptied []*queue               // by the claim that is under way

	schedules []*store.Schedule
	tickAt    mono.Instant

	progress int // grows whenever a job is claimed or seen to be due
	// postponedTill is when the last job is due again that found its lock busy.
	postponedTill mono.Instant
	idlers        []chan struct{} // closed when there is nothing to do
}

// claimJobs runs until the worker has been stopped and holds nothing.
func (w *Worker) claimJobs() error {
	var pace setback
	giveUpAt := mono.Never // a worker that is stopped between terms allows a beat for the next
	for {
		w.mu.Lock()
		now := mono.Now()
		w.returnWaiting(now.Add(-longestWait))
		w.dismissSuspect(now)
		step, wait := w.nextStep(now)
		quiet := len(w.busy) == 0 && w.aside == 0
		settled := quiet && step == nil && w.saving == 0
		stopped, cutOff, trouble := w.open.Err() != nil, !w.inTerm(now), w.trouble
		if settled && !cutOff && w.reopensAt() > now && len(w.newcomers) == 0 {
			for _, idle := range w.idlers {
				close(idle)
			}
			w.idlers = nil
		}
		w.mu.Unlock()

		if stopped {
			giveUpAt = min(giveUpAt, now.Add(w.TTL/beats))
		}
		switch {
		case quiet && cutOff && now >= giveUpAt:
			return errors.Join(fmt.Errorf("%w; other workers will recover its jobs", errCutOff), trouble)
		case stopped && settled && !cutOff:
			return nil
		case step != nil:
			pace.note(w, "claim jobs", step())
		default:
			w.claimer.Wait(w.life, wait)
		}
	}
}

// nextStep returns the most pressing call to make, or else how long there can be none.
func (w *Worker) nextStep(now mono.Instant) (step func() error, wait time.Duration) {
	open := w.open.Err() == nil
	watchful := open || len(w.started) > 0 // a cancel must reach a handler that Stop waits for
	switch {
	case !w.inTerm(now):
		return nil, w.TTL / beats
	case w.lost != 0:
		return w.abandon, 0
	case open && now >= w.tickAt:
		return func() error { return w.tick(w.life) }, 0
	case watchful && (w.surveyNow || now >= max(w.surveyAt, w.restTill)):
		w.surveyAt, w.surveyNow = now.Add(w.Poll), false
		return w.survey, 0
	case open && w.sweepDue && w.sweptAhead == 0:
		from, all := w.sweptTo, w.sweepAll
		w.sweepDue, w.sweepAll = false, false
		return func() error { return w.sweep(from, all) }, 0
	}

	var shares []share
	total := 0
	if open && w.quarantine.suspect == nil && w.saving < 2*mostJobs {
		shares, total = w.plan(now)
	}
	if wait := w.claimedAt.Add(linger).Sub(now); wait > 0 && total < min(w.held, w.process.size, mostJobs) {
		return nil, wait
	}
	if total > 0 || len(w.releases) > 0 {
		return w.beginClaims(now, shares), 0
	}
	wakeAt := now.Add(w.TTL)
	if watchful {
		wakeAt = max(w.surveyAt, w.restTill)
	}
	if open {
		wakeAt = min(wakeAt, w.tickAt)
		for _, q := range w.due {
			if q.shutTill > now {
				wakeAt = min(wakeAt, q.shutTill)
			}
		}
	}
	wait = wakeAt.Sub(now)
	if len(w.lined) > 0 || w.quarantine.suspect != nil {
		wait = min(wait, longestWait/2)
	}
	return nil, wait
}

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
