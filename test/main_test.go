// Package test_test tests holdfast as its users see it, on the embedded server
// and on every real one that is installed.
package test_test

import (
	"flag"
	"os"
	"testing"

	"github.com/redis/go-redis/v9/logging"
	"go.uber.org/goleak"

	"github.com/holdfast/holdfast/internal/testserver"
)

func TestMain(m *testing.M) {
	logging.Disable()
	if role := os.Getenv(testserver.RoleVariable); role != "" {
		playRole(role)
		return
	}
	// Defaults, which the command line overrides. Most tests spend their time asleep.
	for name, value := range map[string]string{"test.parallel": "4", "rapid.seed": "1", "rapid.checks": "25", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction(testserver.Redialler))
}
