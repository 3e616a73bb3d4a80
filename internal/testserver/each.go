package testserver

import (
	"fmt"
	"os"
	"sync"
	"testing"
)

// Each runs test at once on a fresh embedded server and on a fresh one of each installed program.
func Each(t *testing.T, test func(*testing.T, *Server)) {
	t.Helper()
	var embedded sync.WaitGroup
	defer embedded.Wait()
	embedded.Go(func() {
		t.Run("embedded", func(t *testing.T) { test(t, Use(t)(StartEmbedded())) })
	})
	EachReal(t, test)
}

// EachReal is Each without the embedded server.
func EachReal(t *testing.T, test func(*testing.T, *Server)) {
	t.Helper()
	EachProgram(t, func(t *testing.T, p Program) { test(t, Use(t)(p.Start())) })
}

// EachProgram runs test at once for each installed program.
func EachProgram(t *testing.T, test func(*testing.T, Program)) {
	t.Helper()
	if len(Installed()) == 0 {
		t.Run("real", func(t *testing.T) { Missing(t, "redis-server or valkey-server") })
	}
	var tests sync.WaitGroup
	for _, p := range Installed() {
		tests.Go(func() { t.Run(p.Name, func(t *testing.T) { test(t, p) }) })
	}
	tests.Wait()
}

// Use returns a function that takes the result of starting a server, and stops
// the server when the test ends.
func Use(t *testing.T) func(*Server, error) *Server {
	return func(server *Server, err error) *Server {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(server.Stop)
		return server
	}
}

// MissingAloud is Missing that also tells the terminal, since without -v go test hides all that a passing package prints.
func MissingAloud(t *testing.T, program string) {
	t.Helper()
	if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
		fmt.Fprintf(terminal, "skipped: all tests on a real %s, as there is none on the PATH\n", program)
		_ = terminal.Close()
	}
	Missing(t, program)
}

// Missing skips the test for want of a program, or fails it if HOLDFAST_REQUIRE_SERVERS is 1.
func Missing(t *testing.T, program string) {
	t.Helper()
	if os.Getenv("HOLDFAST_REQUIRE_SERVERS") == "1" {
		t.Fatalf("no %s on the PATH, and HOLDFAST_REQUIRE_SERVERS is set", program)
	}
	t.Skipf("no %s on the PATH", program)
}

// Redialler is a goroutine that is no leak: after an outage, go-redis sleeps in it for
// a second before it sees that its client is closed.
const Redialler = "github.com/redis/go-redis/v9/internal/pool.(*ConnPool).tryDial"
