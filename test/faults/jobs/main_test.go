//go:build unix

// Package jobs_test runs the outbox's producers and workers as processes, injects
// faults, and checks what they recorded against what the database says was committed.
package jobs_test

import (
	"log"
	"os"
	"testing"

	"github.com/redis/go-redis/v9/logging"

	"github.com/holdfast/holdfast/internal/testserver"
)

func TestMain(m *testing.M) {
	logging.Disable()
	if role := os.Getenv(testserver.RoleVariable); role == "" {
		m.Run()
	} else if err := play(role); err != nil {
		log.Fatal(err)
	}
}
