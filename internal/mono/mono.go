// Package mono reads the monotonic clock. No code in holdfast looks at the
// client's wall clock, so it may be wrong or jump.
package mono

import (
	"math"
	"time"
)

// Instant is a point in this process's life. Unlike a time.Time it fits in an
// atomic word. The zero Instant is in the past.
type Instant time.Duration

// Never comes after every other Instant.
const Never Instant = math.MaxInt64

var start = time.Now()

// Now returns the current Instant.
func Now() Instant { return Instant(time.Since(start)) }

// Add returns the Instant d after i.
func (i Instant) Add(d time.Duration) Instant { return i + Instant(d) }

// Sub returns the time from earlier to i.
func (i Instant) Sub(earlier Instant) time.Duration { return time.Duration(i - earlier) }

// Truncate rounds i down to a multiple of d.
func (i Instant) Truncate(d time.Duration) Instant { return Instant(time.Duration(i).Truncate(d)) }
