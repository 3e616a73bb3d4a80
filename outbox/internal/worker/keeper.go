package worker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/holdfast/holdfast/internal/mono"
	"github.com/holdfast/holdfast/internal/store"
	"github.com/holdfast/holdfast/outbox/internal/hint"
)

// beats is how many heartbeats fit in the TTL. A worker stops its handlers one beat
// before others may take it for dead.
const beats = 6

// evicted takes in the news that the worker was taken for dead.
func (w *Worker) evicted() {
	w.endTerm(errCutOff)
	w.registered, w.voided = false, w.claims
	w.keeper.Ring()
}

func (w *Worker) keepAlive() {
	var pace setback
	// The first pause is as long as a new worker's leniency.
	for pause := w.TTL / beats / 2; w.life.Err() == nil; pause = w.TTL / beats {
		if pace.failures == 0 {
			w.keeper.Wait(w.life, pause)
		}
		pace.note(w, "send a heartbeat", w.beat(w.life))
	}
}

// beat registers what is new, renews the worker's life, and recovers the jobs of dead workers.
func (w *Worker) beat(ctx context.Context) error {
	if err := w.register(ctx); err != nil {
		return err
	}
	sent := mono.Now()
	dead, err := w.session.Heartbeat(ctx, w.id, w.TTL)

	w.mu.Lock()
	switch {
	case errors.Is(err, store.ErrEvicted):
		w.evicted()
	case err == nil && w.registered:
		w.extendTerm(sent)
	}
	lenient := sent < w.term.lenientUntil
	w.mu.Unlock()

	if len(dead) > 0 && err == nil && !lenient {
		err = w.recover(ctx, dead)
	}
	w.mu.Lock()
	w.sweepDue = true
	w.mu.Unlock()
	w.claimer.Ring()
	return err
}

// register adds the worker and all its names if it is new or was evicted, or else its new names.
func (w *Worker) register(ctx context.Context) error {
	w.mu.Lock()
	newcomers, last, known := w.newcomers, store.Claim{Worker: w.id, Number: w.claims}, w.registered
	var names []string
	if !known {
		names = slices.Collect(maps.Keys(w.kinds))
	}
	w.mu.Unlock()
	if known && len(newcomers) == 0 {
		return nil
	}
	for _, h := range newcomers {
		names = append(names, h.Name)
	}
	// Only a worker that knows it has lost everything may bring its row back.
	if err := w.session.Register(ctx, store.Worker{Last: last, New: !known, Label: label(), TTL: w.TTL, Names: names}); err != nil {
		return err
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	for _, h := range newcomers {
		w.enrol(h)
	}
	w.newcomers, w.surveyNow = w.newcomers[len(newcomers):], true
	if !known {
		w.registered = true
	}
	return nil
}

func label() string {
	host, _ := os.Hostname()
	return fmt.Sprintf("%+.255q, process %d", host, os.Getpid())
}

// recover evicts dead workers, for no longer than a beat.
func (w *Worker) recover(ctx context.Context, dead []int64) error {
	until := mono.Now().Add(w.TTL / beats)
	for _, worker := range dead {
		jobs, err := w.session.Evict(ctx, worker)
		if jobs > 0 {
			w.Log.Warn("outbox: recovered the jobs of a dead worker", "worker", worker, "jobs", jobs)
			w.Announce(hint.Note{})
		}
		if err != nil || mono.Now() > until {
			return err
		}
	}
	return nil
}
