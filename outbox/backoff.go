package outbox

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"
)

// Backoff says how long a job waits after a failed attempt.
type Backoff struct {
	first, longest time.Duration
	kind           backoffKind
}

type backoffKind int

const (
	fixed backoffKind = iota + 1
	exponential
)

// Fixed waits d each time.
func Fixed(d time.Duration) Backoff { return Backoff{first: d, longest: d, kind: fixed} }

// Exponential waits about first, and twice as long each further time, up to longest.
// Each wait is cut by up to a quarter at random, so that jobs that failed together part.
func Exponential(first, longest time.Duration) Backoff {
	return Backoff{first: first, longest: longest, kind: exponential}
}

// Delay returns a wait after the given attempt, which counts from 1.
func (b Backoff) Delay(attempt int) time.Duration {
	if b.kind != exponential || b.first <= 0 {
		return clamp(b.first)
	}
	full := min(math.Ldexp(float64(b.first), min(attempt-1, 100)), float64(clamp(b.longest)))
	const steps = 32                                                  // jobs with the same step and error are saved by one statement
	return time.Duration(full * (1 - float64(rand.N(steps))/steps/4)) //nolint:gosec // jitter
}

func (b Backoff) check() error {
	switch {
	case b.first < 0:
		return fmt.Errorf("the Backoff's wait of %v is negative", b.first)
	case b.longest < b.first:
		return fmt.Errorf("the Backoff's longest wait, %v, is shorter than its first, %v", b.longest, b.first)
	}
	return nil
}
