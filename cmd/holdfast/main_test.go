package main

import (
	"cmp"
	"os"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/database"
	"github.com/holdfast/holdfast/internal/testdb"
	"github.com/holdfast/holdfast/internal/testserver"
)

func TestMain(m *testing.M) {
	if os.Getenv(testserver.RoleVariable) == "main" {
		main()
		return
	}
	os.Exit(testdb.Run(m))
}

func execute(t *testing.T, args ...string) (string, error) {
	var out strings.Builder
	command := newCommand()
	command.SetArgs(args)
	command.SetOut(&out)
	command.SetErr(&out)
	err := command.ExecuteContext(t.Context())
	return out.String(), err
}

func checkDemo(t *testing.T, args ...string) {
	out, err := execute(t, append([]string{"demo"}, args...)...)
	require.NoError(t, err, out)
	assert.Regexp(t, `(?s)checkout \(High\) has.*sync \(Normal\) has.*report \(Low\) has`, out)
	assert.Contains(t, out, "2 running")
	assert.NotContains(t, out, "3 running")
	assert.Regexp(t, `(?s)already ended: holdfast: the lease was lost.*mutex.expired +primary.*mutex.granted +standby`, out)
	assert.Regexp(t, `(?s)order 1 .* rolls back.*through Redis, and ships order 2.*has 1 order, 1 completed job and 0 waiting`, out)
}

func TestDemoNeedsNoServer(t *testing.T) {
	t.Parallel()
	checkDemo(t)
}

func TestDemoLeavesNothingOnARealServer(t *testing.T) {
	t.Parallel()
	testserver.EachReal(t, func(t *testing.T, server *testserver.Server) {
		checkDemo(t, "--redis", server.URL())
		rdb := redis.NewClient(&redis.Options{Addr: server.Addr})
		defer rdb.Close()
		assert.Empty(t, rdb.Keys(t.Context(), "*").Val())
	})
}

func TestDemoLeavesNothingInADatabase(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d testdb.Database) {
		checkDemo(t, "--database", d.URL)
		db, err := database.Open(t.Context(), d.URL)
		require.NoError(t, err)
		defer db.Close()
		tables := map[testdb.Kind]string{testdb.SQLite: "sqlite_master WHERE name LIKE 'holdfast%'", testdb.Postgres: "pg_tables WHERE schemaname = 'public'"}[d.Kind]
		var left int
		require.NoError(t, db.SQL.QueryRowContext(t.Context(),
			"SELECT count(*) FROM "+cmp.Or(tables, "information_schema.tables WHERE table_schema = DATABASE()")).Scan(&left))
		assert.Zero(t, left)
	})
}

func TestDemoExplainsABadServerWithoutItsPassword(t *testing.T) {
	stopped := testserver.Use(t)(testserver.StartEmbedded())
	stopped.Stop()
	url := "redis://:secret@" + stopped.Addr
	for want, args := range map[string][]string{
		"unavailable":       {"--redis", url},
		"is empty":          {"--redis", ""},
		"--redis URL":       {url},
		"failed to connect": {"--database", "postgres://me:secret@" + stopped.Addr + "/shop"},
		"refused":           {"--database", "mysql://me:secret@" + stopped.Addr + "/shop"},
		"expected the form": {"--database", url},
	} {
		out, err := execute(t, append([]string{"demo"}, args...)...)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, out, "secret")
	}
}
