package shard

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"

	"github.com/holdfast/holdfast/internal/mono"
)

// unanswered is a hook that answers nothing.
type unanswered struct{}

func (unanswered) DialHook(next redis.DialHook) redis.DialHook { return next }

func (unanswered) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (unanswered) ProcessHook(redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, _ redis.Cmder) error {
		<-ctx.Done()
		return ctx.Err()
	}
}

// inSilence runs test on a shard that never answers, with a clock that moves only when all wait. The
// test's call makes n more calls, and returns how many batches are then in flight and how many calls in line.
func inSilence(t *testing.T, pool int, test func(t *testing.T, call func(n int) [2]int)) {
	rdb := redis.NewClient(&redis.Options{PoolSize: pool})
	defer rdb.Close()
	rdb.AddHook(unanswered{})
	synctest.Test(t, func(t *testing.T) {
		s := New(rdb, Layout{Prefix: "test", Shards: 1}, 0, "client")
		go s.Run(t.Context())
		test(t, func(n int) [2]int {
			for i := range n {
				op := try(fmt.Sprint(i), 1)
				c := &call{op: op, done: make(chan struct{}, 1)}
				s.submit(c)
			}
			synctest.Wait()
			s.mu.Lock()
			defer s.mu.Unlock()
			return [2]int{s.inFlight, len(s.pending)}
		})
	})
}

func TestOnlyFullBatchesGoBeyondTheSteadySlots(t *testing.T) {
	inSilence(t, 100, func(t *testing.T, call func(int) [2]int) {
		assert.Equal(t, [2]int{1, 0}, call(1))
		assert.Equal(t, [2]int{2, 0}, call(1))
		assert.Equal(t, [2]int{2, MaxBatch - 1}, call(MaxBatch-1))
		assert.Equal(t, [2]int{3, 0}, call(1))
		assert.Equal(t, [2]int{mostSlots, 3 * MaxBatch}, call(mostSlots*MaxBatch))
	})
}

func TestBatchesLeaveMostOfASmallPoolAlone(t *testing.T) {
	inSilence(t, 6, func(t *testing.T, call func(int) [2]int) {
		assert.Equal(t, steadySlots, call(mostSlots * MaxBatch)[0])
	})
}

func TestAFullLineDoesNotWaitOutASilenceAgain(t *testing.T) {
	inSilence(t, 100, func(t *testing.T, call func(int) [2]int) {
		began := mono.Now()
		call(1)
		call(1)
		time.Sleep(patience / 2)
		assert.Equal(t, [2]int{2, MaxBatch}, call(MaxBatch))
		time.Sleep(began.Add(patience + persistence).Sub(mono.Now()))
		assert.Equal(t, [2]int{2, 0}, call(0), "those in line have heard of the outage")
	})
}
