//go:build unix

package soak

import (
	"time"

	"golang.org/x/sys/unix"
)

// Instant is a reading of the machine's monotonic clock, which all its processes share.
type Instant time.Duration

// Now returns the current Instant.
func Now() Instant {
	var now unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_MONOTONIC, &now); err != nil {
		panic(err)
	}
	return Instant(now.Nano())
}

// Add returns the Instant d after i.
func (i Instant) Add(d time.Duration) Instant { return i + Instant(d) }

// Sub returns the time from earlier to i.
func (i Instant) Sub(earlier Instant) time.Duration { return time.Duration(i - earlier) }
