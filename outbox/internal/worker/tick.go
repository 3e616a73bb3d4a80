package worker

import (
	"context"

	"github.com/holdfast/holdfast/internal/mono"
	"github.com/holdfast/holdfast/internal/store"
)

// AddSchedules has the worker tick more schedules.
func (w *Worker) AddSchedules(schedules ...store.Schedule) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, s := range schedules {
		w.schedules = append(w.schedules, &s)
	}
	w.tickAt = 0
	w.claimer.Ring()
}

// tick adds the jobs of the schedules that are due. Between ticks it looks once a beat, since
// another worker may have changed a schedule, or left one of its own to this one.
func (w *Worker) tick(ctx context.Context) error {
	w.mu.Lock()
	schedules := w.schedules
	w.tickAt = mono.Never
	w.mu.Unlock()
	if len(schedules) == 0 {
		return nil
	}

	due, wait, err := w.session.Tick(ctx, w.id, schedules)
	for _, id := range due {
		w.Announce(id)
	}
	if err != nil {
		wait = w.TTL / 30 // so that claims go on
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tickAt = min(w.tickAt, mono.Now().Add(max(surveyGap, min(wait, w.TTL/beats))))
	return err
}
