//go:build unix

// Package locks_test has several processes work on every kind of lock, and run a
// bank under the fence, while their network, Redis and database fail at random.
package locks_test

import (
	"os"
	"testing"

	"github.com/redis/go-redis/v9/logging"

	"github.com/holdfast/holdfast/internal/testserver"
)

func TestMain(m *testing.M) {
	logging.Disable()
	if role := os.Getenv(testserver.RoleVariable); role != "" {
		if err := play(role); err != nil {
			panic(err)
		}
		os.Exit(0) // which the race detector turns into a failure, if it has seen one
	}
	m.Run()
}
