package shard

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/holdfast/holdfast/internal/mono"
	"github.com/holdfast/holdfast/scripts/lua"
)

const (
	// MaxBatch is the most operations in one call, which bounds how long it holds Redis.
	MaxBatch = 256

	// validity is how long after its date a copy of a batch may still run. A copy
	// dated later than patience after the first has only drops in it, and the shard
	// remembers a slot for longer than the two together. So nothing else can run twice.
	validity = 30 * time.Second

	// Again answers an operation that the call had no time left for.
	Again Words = "again"
)

var (
	batchSource = lua.Batch()
	batchHash   = redis.NewScript(batchSource).Hash()
	probeScript = redis.NewScript(lua.Probe)
)

// Check verifies that the shard is usable and agrees with this client's layout.
func (s *Shard) Check(ctx context.Context) error {
	if err := probeScript.Run(ctx, s.rdb, s.keys, s.channel).Err(); err != nil {
		return Classify(err)
	}
	// The first call only learns the server's time.
	_, err := s.Send(ctx, nil)
	if errors.Is(err, errLate) {
		_, err = s.Send(ctx, nil)
	}
	return err
}

// Send runs operations at once, beside the slots, so they must be harmless to
// repeat or reorder. An operation that was not run is answered by Again.
func (s *Shard) Send(ctx context.Context, ops []Op) ([]Words, error) {
	b := batch{slot: noSlot, dated: mono.Now(), ops: ops}
	err := s.evaluate(ctx, &b)
	return b.answers, err
}

// evaluate makes one call of the script.
func (s *Shard) evaluate(ctx context.Context, b *batch) error {
	notAfter := s.serverStart.Load() + seconds(b.dated.Add(validity))
	args := b.encode(s, notAfter)
	result, err := s.sendOnce(ctx, args)
	if redis.HasErrorPrefix(err, "NOSCRIPT") {
		result, err = s.sendOnce(ctx, append([]any{"eval", batchSource}, args[2:]...))
	}
	if err != nil {
		outage := Classify(err)
		s.outage.Store(&outage)
		return outage
	}
	s.outage.Store(nil)

	header := b.decode(result)
	sequence := header.Next()
	s.serverStart.Store(header.Int64() - seconds(mono.Now()))
	if sequence == "late" {
		return errLate
	}
	if strings.HasPrefix(sequence, "!") {
		s.sweep()
	}
	return nil
}

// unrepeated is a command that go-redis does not resend. Its copies would still
// hold the operations of callers who have been told that they failed.
type unrepeated struct{ *redis.StringCmd }

func (unrepeated) NoRetry() bool { return true }

func (s *Shard) sendOnce(ctx context.Context, args []any) (string, error) {
	command := redis.NewStringCmd(ctx, args...)
	command.SetFirstKeyPos(3)
	err := s.rdb.Process(ctx, unrepeated{command})
	return command.Val(), err
}

func seconds(i mono.Instant) int64 { return int64(time.Duration(i) / time.Second) }
