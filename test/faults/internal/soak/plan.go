//go:build unix

// Package soak has what the fault suites share: the seed and length of a run, a clock
// and a history for several processes, and a gauge for what must not grow.
package soak

import (
	"cmp"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Plan is what the environment asks of this run.
type Plan struct {
	Seed   uint64        // HOLDFAST_SEED, or 1
	Length time.Duration // HOLDFAST_SOAK, or 0 for the short version
}

// Load reads the plan and logs it.
func Load(t *testing.T) Plan {
	t.Helper()
	seed, err := strconv.ParseUint(setting("HOLDFAST_SEED", "1"), 10, 64)
	if err != nil {
		t.Fatalf("HOLDFAST_SEED must be a whole number: %v", err)
	}
	length, err := time.ParseDuration(setting("HOLDFAST_SOAK", "0"))
	if err != nil || length < 0 {
		t.Fatalf("HOLDFAST_SOAK must be a length of time such as 30m, not %q", os.Getenv("HOLDFAST_SOAK"))
	}
	t.Logf("HOLDFAST_SEED=%d HOLDFAST_SOAK=%v", seed, length)
	return Plan{Seed: seed, Length: length}
}

func setting(name, fallback string) string {
	return cmp.Or(strings.TrimSpace(os.Getenv(name)), fallback)
}

// Long reports whether this is the long version.
func (p Plan) Long() bool { return p.Length > 0 }

// Rand returns random numbers that depend only on the seed and on the name of their user.
func (p Plan) Rand(user string) *rand.Rand {
	hash := fnv.New64a()
	hash.Write([]byte(user))
	return rand.New(rand.NewPCG(p.Seed, hash.Sum64())) //nolint:gosec // a schedule must be repeatable
}
