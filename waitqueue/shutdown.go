package waitqueue

import (
	"context"
	"fmt"
	"time"

	"github.com/holdfast/holdfast/internal/shard"
)

// closeGrace is the moment that Close allows holders to release, and then its
// own goroutines to return from Redis.
const closeGrace = 500 * time.Millisecond

// Shutdown ends waits and refuses new acquires, waits for holders to release,
// and closes. If ctx ends first, it closes all the same and returns ctx's error.
func (e *Engine) Shutdown(ctx context.Context) error {
	e.refuse()
	select {
	case <-e.vacated:
	case <-e.life.Done():
	case <-ctx.Done():
		if !isClosed(e.vacated) {
			_ = e.Close()
			return fmt.Errorf("holdfast: shut down with leases still held: %w", ctx.Err())
		}
	}
	return e.Close()
}

// Close ends waits, subscriptions and the contexts of leases. It gives holders a
// moment to release; a lease that is not released stays in Redis until it expires.
func (e *Engine) Close() error { return e.closeOnce() }

func (e *Engine) close() error {
	e.refuse()
	e.mu.Lock()
	for t := range e.allTickets {
		if t.leased {
			t.interrupt(ErrClosed)
		}
	}
	e.mu.Unlock()

	momentEnds := time.Now().Add(closeGrace)
	select {
	case <-e.vacated:
	case <-time.After(closeGrace):
	}
	e.audience.close()
	// Releases made at the end of the moment still get their round trip.
	flush, cancel := context.WithTimeout(context.Background(), max(time.Until(momentEnds), shard.Grace))
	defer cancel()
	for _, s := range e.lanes {
		s.Flush(flush)
	}

	e.stop()
	err := e.hangUp()
	stopped := make(chan struct{})
	go func() { e.workers.Wait(); close(stopped) }()
	select {
	case <-stopped:
	case <-time.After(closeGrace): // a borrowed client is stuck in a read, which only its own timeout can end
	}
	return err
}

func (e *Engine) refuse() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !isClosed(e.refusing) {
		close(e.refusing)
		for _, s := range e.lanes {
			s.Dismiss()
		}
		e.await(0)
	}
}

// await adjusts the count of tickets that shutdown waits for. It needs e.mu.
func (e *Engine) await(delta int) {
	e.awaited += delta
	if e.awaited == 0 && isClosed(e.refusing) && !isClosed(e.vacated) {
		close(e.vacated)
	}
}
