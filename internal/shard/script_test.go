package shard

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/mono"
	"github.com/holdfast/holdfast/internal/testserver"
)

func eachShard(t *testing.T, test func(t *testing.T, s *Shard, rdb *redis.Client)) {
	testserver.Each(t, func(t *testing.T, server *testserver.Server) {
		rdb := redis.NewClient(&redis.Options{Addr: server.Addr})
		defer rdb.Close()
		s := New(rdb, Layout{Prefix: "test", Shards: 1}, 0, "client")
		s.NewEpoch = func(bool) { t.Error("the epoch has changed") }
		require.NoError(t, s.Check(t.Context()))
		test(t, s, rdb)
	})
}

func try(field string, size int) Op {
	return Op{Field: field, ID: uuid.New(), Action: Action{
		Verb: "take", Number: 60000, Request: Request{Kind: "semaphore", Size: size, Permits: 1, Owner: "me"},
	}}
}

func drop(taken Op) Op { return newDrop(taken.Field, taken.ID).op }

// send returns the first word of each answer.
func send(t *testing.T, s *Shard, sequence int64, ops ...Op) (outcomes []string) {
	t.Helper()
	b := &batch{slot: "#Sclient0", dated: mono.Now(), sequence: sequence, ops: ops}
	require.NoError(t, s.evaluate(t.Context(), b))
	for _, answer := range b.answers {
		outcomes = append(outcomes, answer.Next())
	}
	return outcomes
}

func TestOperationsOnOneLockInOneBatchSeeEachOther(t *testing.T) {
	eachShard(t, func(t *testing.T, s *Shard, _ *redis.Client) {
		a, b := try("x", 1), try("x", 1)
		assert.Equal(t, []string{"held", "busy", "busy", "held"}, send(t, s, 1, a, b, b, try("y", 1)))
		assert.Equal(t, []string{"ok", "held", "gone", "busy"}, send(t, s, 2, drop(a), b, drop(a), a))
		assert.Equal(t, []string{"busy", "ok", "held", "ok"}, send(t, s, 3, a, drop(b), a, skip))
		assert.Equal(t, []string{"busy"}, send(t, s, 4, b))
	})
}

func TestResentBatchIsReplayedAndOlderOneDropped(t *testing.T) {
	eachShard(t, func(t *testing.T, s *Shard, _ *redis.Client) {
		op := try("x", 1)
		send(t, s, 9, op)
		assert.Equal(t, []string{"ok"}, send(t, s, 10, drop(op)))
		assert.Equal(t, []string{"ok"}, send(t, s, 10, drop(op)))
		require.ErrorIs(t, s.evaluate(t.Context(), &batch{slot: "#Sclient0", dated: mono.Now(), sequence: 9, ops: []Op{op}}), errLate)
		assert.Equal(t, []string{"gone"}, send(t, s, 11, drop(op)))
	})
}

func TestBatchPastItsValidityDoesNotRun(t *testing.T) {
	eachShard(t, func(t *testing.T, s *Shard, _ *redis.Client) {
		s.serverStart.Add(-int64((validity + 2*time.Second) / time.Second))
		require.ErrorIs(t, s.evaluate(t.Context(), &batch{slot: "#Sclient0", dated: mono.Now(), sequence: 1, ops: []Op{try("x", 1)}}), errLate)
		assert.Equal(t, []string{"held"}, send(t, s, 2, try("x", 1)), "the refusal has also set our clock right")
	})
}

func TestTakeResentAfterItsSlotIsForgottenTakesOnce(t *testing.T) {
	eachShard(t, func(t *testing.T, s *Shard, rdb *redis.Client) {
		for i, op := range []Op{try("x", 2), try("x", 2)} {
			for range 2 {
				assert.Equal(t, []string{"held"}, send(t, s, int64(i), op))
				require.NoError(t, rdb.HDel(t.Context(), s.keys[0], "#Sclient0").Err())
			}
		}
		assert.Equal(t, []string{"busy"}, send(t, s, 2, try("x", 2)))
	})
}

// claim tries for an X lock on the object whose one field has a digest of the given digits.
func claim(digit string) Op {
	op := try("x", 1)
	op.Verb, op.Request.Kind, op.Request.Permits = "claim", "object", 0
	op.Request.Tail = " #" + strings.Repeat("0", 47) + "01" + strings.Repeat(digit, 26) + " =,a = -"
	return op
}

func TestClaimsOfOneObjectSeeEachOther(t *testing.T) {
	eachShard(t, func(t *testing.T, s *Shard, rdb *redis.Client) {
		a, b := claim("2"), claim("2")
		assert.Equal(t, []string{"held", "held", "busy"}, send(t, s, 1, claim("1"), a, b))
		require.NoError(t, rdb.HDel(t.Context(), s.keys[0], "#Sclient0").Err())
		assert.Equal(t, []string{"held", "busy"}, send(t, s, 1, a, b), "a resend that the slot has forgotten takes once")
		assert.Equal(t, []string{"ok", "held", "gone", "busy"}, send(t, s, 2, drop(a), b, drop(a), a))
		assert.Equal(t, []string{"ok", "held"}, send(t, s, 3, drop(b), a))
	})
}

func TestALongTTLCostsTheEmbeddedServerNoMemory(t *testing.T) {
	rdb := redis.NewClient(&redis.Options{Addr: testserver.Use(t)(testserver.StartEmbedded()).Addr})
	defer rdb.Close()
	s := New(rdb, Layout{Prefix: "test", Shards: 1}, 0, "client")
	require.NoError(t, s.Check(t.Context()))
	ops := []Op{claim("1"), claim("2"), try("y", 2), try("y", 2)}
	for i := range ops {
		ops[i].Number = Millis(time.Hour)
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	assert.Equal(t, []string{"held", "held", "held", "held"}, send(t, s, 1, ops...))
	runtime.ReadMemStats(&after)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(20<<20))
}

func TestManyWatchersShortenABatch(t *testing.T) {
	eachShard(t, func(t *testing.T, s *Shard, rdb *redis.Client) {
		const watchers = 100
		for i := range watchers {
			watch := Op{ID: uuid.New(), Action: Action{Verb: "watch", Request: Request{Kind: "-", Place: time.Minute}}}
			watcher := New(rdb, Layout{Prefix: "test", Shards: 1}, 0, fmt.Sprint("watcher", i))
			require.NoError(t, watcher.Check(t.Context()))
			_, err := watcher.Send(t.Context(), []Op{watch})
			require.NoError(t, err)
		}
		ops := make([]Op, MaxBatch)
		for i := range ops {
			ops[i] = try(fmt.Sprint(i), 1)
		}
		for sequence := int64(1); len(ops) > 0; sequence++ {
			outcomes := send(t, s, sequence, ops...)
			done := len(slices.DeleteFunc(slices.Clone(outcomes), func(outcome string) bool { return outcome == "again" }))
			require.Equal(t, slices.Repeat([]string{"held"}, done), outcomes[:done])
			require.InDelta(t, 25, done, 24)
			ops = ops[done:]
		}
	})
}

// closedOnce answers the next command as a client that go-redis has replaced does.
type closedOnce struct {
	*redis.Client
	done bool
}

func (c *closedOnce) Process(ctx context.Context, command redis.Cmder) error {
	if !c.done {
		c.done = true
		return redis.ErrClosed
	}
	return c.Client.Process(ctx, command)
}

func TestOnlyOurOwnClientIsClosedForGood(t *testing.T) {
	eachShard(t, func(t *testing.T, s *Shard, rdb *redis.Client) {
		s.rdb = &closedOnce{Client: rdb}
		_, err := s.Send(t.Context(), nil)
		require.ErrorIs(t, err, ErrUnavailable)
		require.NoError(t, rdb.Close())
		_, err = s.Send(t.Context(), nil)
		require.ErrorIs(t, err, redis.ErrClosed)
	})
}
