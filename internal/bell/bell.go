// Package bell wakes goroutines.
package bell

import (
	"context"
	"time"
)

// Bell wakes a goroutine, now or when it next waits.
type Bell chan struct{}

// New returns a Bell that has not rung.
func New() Bell { return make(Bell, 1) }

// Ring never blocks.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// Wait returns when the bell rings, d has passed, or ctx ends.
func (b Bell) Wait(ctx context.Context, d time.Duration) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-b:
	case <-timer.C:
	case <-ctx.Done():
	}
}

// Sleep returns when d has passed or ctx ends.
func Sleep(ctx context.Context, d time.Duration) { Bell(nil).Wait(ctx, d) }
