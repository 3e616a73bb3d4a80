package worker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast/holdfast/internal/bell"
	"github.com/holdfast/holdfast/internal/mono"
)

// ErrClosed is why a worker that is shutting down interrupts a handler or a Drain.
var ErrClosed = errors.New("outbox: it is closed")

// grace is how long Stop waits for interrupted handlers to return and their jobs to go back.
const grace = 2 * time.Second

// Stop takes no more jobs, waits for the handlers until ctx ends, and then ends their
// contexts. If one runs on even so, the worker stays alive for it in the background.
func (w *Worker) Stop(ctx context.Context) error {
	w.mu.Lock()
	w.stop()
	w.returnWaiting(mono.Never)
	w.mu.Unlock()
	w.claimer.Ring()

	select {
	case <-w.done:
		return w.err
	case <-ctx.Done():
	}
	w.mu.Lock()
	running := w.process.running
	w.interrupt(ErrClosed)
	w.mu.Unlock()
	select {
	case <-w.done:
		if running == 0 {
			return w.err
		}
		return errors.Join(fmt.Errorf("outbox: interrupted %d running jobs: %w", running, ctx.Err()), w.err)
	case <-time.After(grace):
		return w.unfinished(ctx)
	}
}

func (w *Worker) unfinished(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return errors.Join(fmt.Errorf("outbox: %d jobs still run and %d results are not saved: %w", w.process.running, w.saving, ctx.Err()), w.trouble)
}

// Drain returns once the worker has nothing left to do and a fresh look finds no job that it can start.
func (w *Worker) Drain(ctx context.Context) error {
	for {
		idle := make(chan struct{})
		w.mu.Lock()
		before, began := w.progress, mono.Now()
		w.surveyNow, w.tickAt = true, 0
		w.sweepAnew()
		w.idlers = append(w.idlers, idle)
		w.mu.Unlock()
		w.claimer.Ring()

		select {
		case <-idle:
		case <-w.open.Done():
			return ErrClosed
		case <-ctx.Done():
			return w.unfinished(ctx)
		}
		w.mu.Lock()
		drained, postponed := w.progress == before, w.postponedTill.Sub(began)
		w.mu.Unlock()
		if drained && postponed <= 0 {
			return nil
		} else if drained {
			bell.Sleep(ctx, min(postponed, longestWait))
		}
	}
}
