package testserver

import (
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

func TestEachKindOfServerIsInstalled(t *testing.T) {
	for _, kind := range []string{"redis", "valkey"} {
		t.Run(kind, func(t *testing.T) {
			if !slices.ContainsFunc(Installed(), func(p Program) bool { return strings.HasPrefix(p.Name, kind) }) {
				MissingAloud(t, kind+"-server")
			}
		})
	}
}

func TestServersStartAndStop(t *testing.T) {
	Each(t, func(t *testing.T, server *Server) {
		rdb := redis.NewClient(&redis.Options{Addr: server.Addr, MaxRetries: -1, DialerRetries: 1})
		defer rdb.Close()
		require.NoError(t, rdb.Ping(t.Context()).Err())
		server.Stop()
		require.Error(t, rdb.Ping(t.Context()).Err())
	})
}
