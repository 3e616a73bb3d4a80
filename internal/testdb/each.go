package testdb

import (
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
	Addr   string  // in the URL: the server's, or a pooler's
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
// kinds, or else of DefaultKinds. The package's TestMain must call Run.
func Each(t *testing.T, test func(*testing.T, Database), kinds ...Kind) {
	t.Helper()
	if len(kinds) == 0 {
		kinds = DefaultKinds
	}
	var tests sync.WaitGroup
	defer tests.Wait()
	run := func(name string, open func(*testing.T) Database) {
		tests.Go(func() { t.Run(name, func(t *testing.T) { test(t, open(t)) }) })
	}
	for _, kind := range kinds {
		switch _, found := Find(kind); {
		case kind == SQLite:
			run("sqlite", func(t *testing.T) Database {
				return Database{Kind: SQLite, URL: "sqlite:" + filepath.Join(t.TempDir(), "test.db")}
			})
		case kind == PgBouncer:
			run("pgbouncer", func(t *testing.T) Database { return need(t, Postgres).newDatabase(t).behindBouncer(t) })
		case !found:
			t.Run(string(kind), func(t *testing.T) { need(t, kind) })
		}
	}
	for _, p := range Installed() {
		if slices.Contains(kinds, p.Kind) {
			run(p.Name, p.newDatabase)
		}
	}
}

// DefaultKinds are the databases, without a pooler.
var DefaultKinds = []Kind{SQLite, Postgres, MySQL, MariaDB}

// need is Find for a test that cannot do without.
func need(t *testing.T, kind Kind) Program {
	t.Helper()
	p, found := Find(kind)
	if !found {
		testserver.Missing(t, string(kind)+" server")
	}
	return p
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
	server, err := need(t, kind).Start(Hasty)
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
	return Database{Kind: s.Kind, URL: url, Addr: s.Addr, Server: s}
}
