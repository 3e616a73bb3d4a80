package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testdb"
	"github.com/holdfast/holdfast/internal/testserver"
)

func TestMain(m *testing.M) {
	if os.Getenv(testserver.RoleVariable) == "main" {
		main()
		return
	}
	_, _ = os.Unsetenv("REDIS_URL"), os.Unsetenv("DATABASE_URL") // which may be the developer's own
	os.Exit(testdb.Run(m))
}

// result is what a command line has printed, and its exit code.
type result struct {
	stdout, stderr string
	code           int
}

func invoke(t *testing.T, args ...string) result {
	var stdout, stderr strings.Builder
	code := execute(t.Context(), args, &stdout, &stderr)
	return result{stdout.String(), stderr.String(), code}
}

// succeed returns the output of a command line that must succeed.
func succeed(t *testing.T, args ...string) string {
	t.Helper()
	r := invoke(t, args...)
	require.Zero(t, r.code, r.stderr)
	return r.stdout
}

func decode[T any](t *testing.T, args ...string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(succeed(t, append(args, "--json")...)), &value))
	return value
}

// refused checks that each command line fails with its message, and without the password "secret".
func refused(t *testing.T, code int, lines map[string][]string) {
	t.Helper()
	for want, args := range lines {
		r := invoke(t, args...)
		assert.Equal(t, code, r.code, args)
		assert.Contains(t, r.stderr, want, args)
		assert.NotContains(t, r.stdout+r.stderr, "secret", args)
	}
}

// deadAddress returns one of our own that has stopped listening.
func deadAddress(t *testing.T) string {
	stopped := testserver.Use(t)(testserver.StartEmbedded())
	stopped.Stop()
	return stopped.Addr
}

func TestMistakesAreExplainedWithoutAPassword(t *testing.T) {
	t.Parallel()
	dead := deadAddress(t)
	url := "redis://me:secret@" + dead
	refused(t, 1, map[string][]string{
		"which Redis":                 {"locks"},
		"which database":              {"jobs", "stats"},
		"Check that Redis is running": {"status", "x", "--redis", url},
		"Check that it is running":    {"jobs", "list", "--database", "postgres://me:secret@" + dead + "/shop"},
		"only PostgreSQL has schemas": {"migrate", "--database", "sqlite:unused", "--schema", "s"},
		"holdfast status NAME":        {"status", "x", "y"},
		`unknown command "stat"`:      {"jobs", "stat"},
		"list --help":                 {"jobs", "list", "--limit", "many"},
		"must be postgres":            {"migrate", "--print", "--dialect", "oracle"},
		"no such SQLite file":         {"jobs", "stats", "--database", filepath.Join(t.TempDir(), "typo.db")},
		"argument 1 looks like":       {"redis://me:secret word@" + dead},
		"argument 2 looks like":       {"status", url},
		"argument 3 looks like":       {"jobs", "list", "--limit=host=db password=secret"},
		"argument 4 looks like":       {"migrate", "--print", "--dialect", "me:secret@tcp(db)/shop"},
		"is empty":                    {"demo", "--redis", ""},
		"--redis URL":                 {"demo", url},
		"refused":                     {"demo", "--database", "mysql://me:secret@" + dead + "/shop"},
		"expected the form":           {"demo", "--database", url},
	})
}

func TestServersComeFromTheEnvironmentUnlessAFlagSaysOtherwise(t *testing.T) {
	server := testserver.Use(t)(testserver.StartEmbedded())
	t.Setenv("REDIS_URL", server.URL()+"\n")
	t.Setenv("DATABASE_URL", "sqlite:"+filepath.Join(t.TempDir(), "shop.db"))
	assert.Equal(t, "[]\n", succeed(t, "locks", "--json"))
	succeed(t, "migrate")

	t.Setenv("REDIS_URL", "redis://:secret@"+deadAddress(t))
	succeed(t, "locks", "--redis", server.URL())
	assert.NotContains(t, succeed(t, "locks", "--help"), "secret")
}

func TestVersionAndCompletions(t *testing.T) {
	t.Parallel()
	assert.Regexp(t, `^holdfast version \S+`, succeed(t, "--version"))
	assert.Contains(t, succeed(t, "completion", "bash"), "__start_holdfast")
	assert.Contains(t, succeed(t, "__complete", "jobs", "list", "--state", ""), "failed")
}
