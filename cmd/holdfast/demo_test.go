package main

import (
	"cmp"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/database"
	"github.com/holdfast/holdfast/internal/testdb"
	"github.com/holdfast/holdfast/internal/testserver"
)

func checkDemo(t *testing.T, args ...string) {
	out := succeed(t, append([]string{"demo"}, args...)...)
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
