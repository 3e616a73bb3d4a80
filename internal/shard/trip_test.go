package shard

import (
	"bytes"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testserver"
)

func TestAFrozenServerCostsATripOneReadTimeout(t *testing.T) {
	testserver.EachReal(t, func(t *testing.T, server *testserver.Server) {
		for _, heeds := range []bool{false, true} {
			var greetings atomic.Int64
			node := through(t, server.Addr, redis.Options{ReadTimeout: time.Second, ContextTimeoutEnabled: heeds}, func(request []byte) bool {
				greetings.Add(int64(bytes.Count(request, []byte("hello"))))
				return false
			})
			lost := script("return 'lost'", wait{})
			travel(t.Context(), node, false, lost)

			require.ErrorIs(t, lost.err, errNoConnection)
			assert.EqualValues(t, 1, greetings.Load())
		}
	})
}

func TestAConnectionMayTakeSeveralReadTimeoutsToOpen(t *testing.T) {
	testserver.EachReal(t, func(t *testing.T, server *testserver.Server) {
		const timeout = time.Second
		node := through(t, server.Addr, redis.Options{ReadTimeout: timeout, ContextTimeoutEnabled: true, ClientName: "far", DB: 1}, func([]byte) bool {
			time.Sleep(timeout / 2)
			return true
		})
		far, began := script("return 'far'", wait{}), time.Now()
		travel(t.Context(), node, false, far)

		require.NoError(t, far.err)
		assert.Equal(t, "far", far.result)
		assert.Greater(t, time.Since(began), timeout)
	})
}
