package worker

import (
	"errors"
	"fmt"
	"time"

	"github.com/holdfast/holdfast/internal/mono"
	"github.com/holdfast/holdfast/internal/store"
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
