// Package jobs_test tests the outbox and the bridge as their users see them, on
// SQLite and on every PostgreSQL, MySQL and MariaDB that is installed, and behind PgBouncer.
package jobs_test

import (
	"flag"
	"os"
	"testing"

	"github.com/redis/go-redis/v9/logging"
	"go.uber.org/goleak"

	"github.com/holdfast/holdfast/internal/testdb"
	"github.com/holdfast/holdfast/internal/testserver"
)

func TestMain(m *testing.M) {
	logging.Disable()
	if role := os.Getenv(testserver.RoleVariable); role != "" {
		playRole(role)
		return
	}
	// A default, which the command line overrides. Most tests spend their time asleep.
	if err := flag.Set("test.parallel", "3"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(withServers{m}, goleak.IgnoreAnyFunction(testserver.Redialler))
}

type withServers struct{ *testing.M }

func (m withServers) Run() int { return testdb.Run(m.M) }
