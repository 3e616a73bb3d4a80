package testdb

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/internal/testserver"
)

// Round robin gives a client another server connection for each transaction, so nothing can lean on its session.
const bouncerSettings = `[databases]
* = host=127.0.0.1 port=%d
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = trust
auth_file = %s
auth_user = postgres
pool_mode = transaction
server_round_robin = 1
min_pool_size = 2`

// Pooled reports whether the URL leads to a PgBouncer in transaction mode.
func (d Database) Pooled() bool { return d.Server != nil && d.Addr != d.Server.Addr }

// Direct returns the database without its pooler, if it has one.
func (d Database) Direct() Database { return d.Through(d.Server.Addr) }

// Through returns the database as it is reached at another address, such as a proxy's.
func (d Database) Through(addr string) Database {
	d.URL, d.Addr = strings.Replace(d.URL, d.Addr, addr, 1), addr
	return d
}

// behindBouncer puts a PgBouncer in front of the database, for the length of the test.
func (d Database) behindBouncer(t *testing.T) Database {
	path := lookUp("pgbouncer")
	if path == "" {
		testserver.Missing(t, "pgbouncer")
	}
	dir, err := os.MkdirTemp("", "holdfast-pgbouncer-") // not t.TempDir, as another user must reach it
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	bouncer := testserver.Use(t)(testserver.OnFreePort(func(port int) (*testserver.Server, error) {
		settings, users := filepath.Join(dir, "pgbouncer.ini"), filepath.Join(dir, "users.txt")
		cmd := command(path, settings)
		if err := errors.Join(write(settings, fmt.Sprintf(bouncerSettings, d.Server.port, port, users)), write(users, `"postgres" ""`), demote(cmd, dir)); err != nil {
			return nil, err
		}
		stop, err := testserver.Launch(cmd, "process up", os.Kill)
		return &testserver.Server{Addr: fmt.Sprint("127.0.0.1:", port), Stop: stop}, err
	}))
	d.URL += "&default_query_exec_mode=exec" // which prepares no statements
	return d.Through(bouncer.Addr)
}

func write(file, text string) error {
	return os.WriteFile(file, []byte(text+"\n"), 0o644) //nolint:gosec // another user reads it
}
