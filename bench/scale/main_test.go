package main

import (
	"testing"
	"time"

	"github.com/holdfast/holdfast/bench/internal/rig"
	"github.com/holdfast/holdfast/internal/testserver"
)

func TestEveryCallIsTimed(t *testing.T) {
	if len(testserver.Installed()) == 0 {
		testserver.Missing(t, "redis-server")
	}
	flags.Rounds, flags.Length = 1, 10*time.Millisecond
	for _, s := range allSeries {
		for _, c := range s.calls {
			if c.setup != rig.Single && c.setup != rig.Distant { // the others are slow to start, and time the same calls
				continue
			}
			if took, _, err := c.measure(t.Context(), 3); err != nil || took <= 0 {
				t.Errorf("%s: took %v, error %v", c.name, took, err)
			}
		}
	}
}
