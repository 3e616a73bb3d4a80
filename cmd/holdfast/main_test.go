package main

import (
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testserver"
)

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

func TestDemoExplainsABadServerWithoutItsPassword(t *testing.T) {
	stopped := testserver.Use(t)(testserver.StartEmbedded())
	stopped.Stop()
	url := "redis://:secret@" + stopped.Addr
	for want, args := range map[string][]string{
		"unavailable": {"--redis", url},
		"is empty":    {"--redis", ""},
		"--redis URL": {url},
	} {
		out, err := execute(t, append([]string{"demo"}, args...)...)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, out, "secret")
	}
}
