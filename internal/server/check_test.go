package server_test

import (
	"context"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/testserver"
)

// noSentinelRights is a user who may do all but watch the Sentinels.
const noSentinelRights = "user app on >secret ~* &holdfast:* +@all -pubsub -psubscribe"

func TestAClusterClientWithItsOwnSlotsNeedsNoRightsForSentinel(t *testing.T) {
	testserver.EachProgram(t, func(t *testing.T, p testserver.Program) {
		server := testserver.Use(t)(p.Start(strings.Fields("--" + noSentinelRights)...))
		rdb := redis.NewClusterClient(&redis.ClusterOptions{
			Username: "app", Password: "secret",
			ClusterSlots: func(context.Context) ([]redis.ClusterSlot, error) {
				return []redis.ClusterSlot{{End: 16383, Nodes: []redis.ClusterNode{{Addr: server.Addr}}}}, nil
			},
		})
		defer rdb.Close()

		f, err := holdfast.New(t.Context(), rdb)
		require.NoError(t, err)
		defer f.Close()
		assert.NoError(t, f.Mutex("m").Do(t.Context(), func(context.Context) error { return nil }))
	})
}

func TestBothFailoverClientsNeedThem(t *testing.T) {
	logging.Disable()
	testserver.EachProgram(t, func(t *testing.T, p testserver.Program) {
		group, err := p.StartSentinel(t.Context(), testserver.Config{Settings: []string{noSentinelRights}})
		require.NoError(t, err)
		defer group.Stop()
		options := &redis.FailoverOptions{
			MasterName: testserver.MasterName, SentinelAddrs: []string{group.Sentinels[0].Addr}, Username: "app", Password: "secret",
		}
		for _, rdb := range []redis.UniversalClient{redis.NewFailoverClient(options), redis.NewFailoverClusterClient(options)} {
			_, err := holdfast.New(t.Context(), rdb)
			assert.ErrorContains(t, err, "give the user +pubsub|numsub", "%T", rdb)
			assert.NoError(t, rdb.Close())
		}
	})
}
