package outbox_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast/holdfast/outbox"
)

func TestExponentialDoublesWithJitterUpToItsLimit(t *testing.T) {
	backoff := outbox.Exponential(time.Second, time.Hour)
	for attempt, full := range map[int]time.Duration{1: time.Second, 2: 2 * time.Second, 12: 2048 * time.Second, 13: time.Hour, 100: time.Hour, math.MaxInt32: time.Hour} {
		delays := make([]time.Duration, 100)
		for i := range delays {
			delays[i] = backoff.Delay(attempt)
		}
		assert.Greater(t, slices.Min(delays), full*3/4)
		assert.LessOrEqual(t, slices.Max(delays), full)
		assert.NotEqual(t, slices.Min(delays), slices.Max(delays))
	}
}
