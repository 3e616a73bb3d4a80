package testdb

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/holdfast/holdfast/internal/testserver"
)

// Database is an empty database for one test.
type Database struct {
	Kind   Kind
	URL    string
	Server *Server // nil for SQLite
}

// The servers take seconds to start, so the tests of one binary share them.
var (
	mu      sync.Mutex
	shared  = map[Program]func() (*Server, error){}
	running []*Server
)

func (p Program) sharedServer() (*Server, error) {
	mu.Lock()
	if shared[p] == nil {
		shared[p] = sync.OnceValues(func() (*Server, error) {
			server, err := p.Start(Hasty)
			if err == nil {
				mu.Lock()
				defer mu.Unlock()
				running = append(running, server)
			}
			return server, err
		})
	}
	start := shared[p]
	mu.Unlock()
	return start()
}

// Run runs a package's tests, and then stops the servers that they have used.
func Run(m *testing.M) int {
	defer func() {
		for _, server := range running {
			server.Stop()
		}
	}()
	return m.Run()
}

// Each runs test at once on a new database on each installed server of the given
// kinds, or else on SQLite and all of them. The package's TestMain must call Run.
func Each(t *testing.T, test func(*testing.T, Database), kinds ...Kind) {
	t.Helper()
	if len(kinds) == 0 {
		kinds = []Kind{SQLite, Postgres, MySQL, MariaDB}
	}
	var tests sync.WaitGroup
	defer tests.Wait()
	for _, kind := range kinds {
		if _, found := Find(kind); kind == SQLite {
			tests.Go(func() {
				t.Run("sqlite", func(t *testing.T) {
					test(t, Database{Kind: SQLite, URL: "sqlite:" + filepath.Join(t.TempDir(), "test.db")})
				})
			})
		} else if !found {
			t.Run(string(kind), func(t *testing.T) { testserver.Missing(t, string(kind)+" server") })
		}
	}
	for _, p := range Installed() {
		if slices.Contains(kinds, p.Kind) {
			tests.Go(func() { t.Run(p.Name, func(t *testing.T) { test(t, p.newDatabase(t)) }) })
		}
	}
}

func (p Program) newDatabase(t *testing.T) Database {
	server, err := p.sharedServer()
	if err != nil {
		t.Fatal(err)
	}
	return server.database(t)
}

// Private returns a database on a server of the test's own, which it may Crash and Restart.
func Private(t *testing.T, kind Kind) Database {
	t.Helper()
	p, found := Find(kind)
	if !found {
		testserver.Missing(t, string(kind)+" server")
	}
	server, err := p.Start(Hasty)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	return server.database(t)
}

func (s *Server) database(t *testing.T) Database {
	url, err := s.NewDatabase(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return Database{Kind: s.Kind, URL: url, Server: s}
}

// Bouncer returns the address of a PgBouncer in front of the database's server, for the length of the test.
func (d Database) Bouncer(t *testing.T) string {
	dir, err := os.MkdirTemp("", "holdfast-pgbouncer-") // not t.TempDir, as another user must reach it
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	bouncer, found, err := d.Server.StartBouncer(dir)
	if !found {
		testserver.Missing(t, "pgbouncer")
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(bouncer.Stop)
	return bouncer.Addr
}
