package shard

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testserver"
)

func TestOnlyFullBatchesGoBeyondTheSteadySlots(t *testing.T) {
	testserver.EachReal(t, func(t *testing.T, server *testserver.Server) {
		var way sync.RWMutex
		proxy := testserver.NewProxy(t, server.Addr, func(_ *testserver.Link, request []byte) bool {
			if bytes.Contains(request, []byte("take")) {
				way.RLock()
				defer way.RUnlock()
			}
			return true
		}, func(*testserver.Link, []byte) bool { return true })
		rdb := redis.NewClient(&redis.Options{Addr: proxy.Addr, ReadTimeout: time.Minute})
		defer rdb.Close()
		s := New(rdb, Layout{Prefix: "test", Shards: 1}, 0, "client")
		require.NoError(t, s.Check(t.Context()))
		ctx, stop := context.WithCancel(t.Context())
		var senders, callers sync.WaitGroup
		senders.Go(func() { s.Run(ctx) })
		defer senders.Wait()
		defer stop()

		way.Lock()
		called := 0
		call := func(n, wantInFlight, wantInLine int) {
			for range n {
				called++
				op := try(fmt.Sprint(called), 1)
				callers.Go(func() {
					answer, err := s.Do(ctx, &op, Plain)
					assert.NoError(t, err)
					assert.Equal(t, "held", answer.Line.Next())
				})
			}
			assert.EventuallyWithT(t, func(t *assert.CollectT) {
				s.mu.Lock()
				defer s.mu.Unlock()
				assert.Equal(t, []int{wantInFlight, wantInLine}, []int{s.inFlight, len(s.pending)})
			}, patience, time.Millisecond)
		}
		call(1, 1, 0)
		call(1, 2, 0)
		call(MaxBatch-1, 2, MaxBatch-1)
		call(1, 3, 0)
		call(mostSlots*MaxBatch, mostSlots, 3*MaxBatch)
		way.Unlock()
		callers.Wait()
	})
}
