package shard

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/holdfast/holdfast/internal/mono"
	"github.com/holdfast/holdfast/scripts/lua"
)

const (
	// MaxBatch is the most operations in one call, which bounds how long it holds Redis.
	MaxBatch = 256

	// validity is how long after it was sent a batch may still run. The shard
	// remembers a slot that long, so a delayed copy is always either recognised
	// or too late.
	validity = 30 * time.Second

	// again answers an operation that the call had no time left for.
	again = "again"
)

var (
	batchScript = redis.NewScript(lua.Batch())
	probeScript = redis.NewScript(lua.Probe)
)

// Op is one operation. The files in scripts/lua/ops say what each verb takes.
type Op struct {
	Field   string // the lock
	Verb    string
	Subject string
	Number  int64
}

var skip = Op{Verb: "skip"}

// Check verifies that the shard is usable and agrees with this client's layout.
func (s *Shard) Check(ctx context.Context) error {
	if err := probeScript.Run(ctx, s.rdb, s.keys, s.channel).Err(); err != nil {
		return Classify(err)
	}
	// The first call only learns the server's time.
	_, err := s.evaluate(ctx, "", 0, nil)
	if err == errLate { //nolint:errorlint // never wrapped
		_, err = s.evaluate(ctx, "", 0, nil)
	}
	return err
}

// Send runs operations at once, beside the slots, so they must be harmless to
// repeat or reorder. An operation that was not run is answered by "".
func (s *Shard) Send(ctx context.Context, ops []Op) ([]string, error) {
	answers, err := s.evaluate(ctx, "", 0, ops)
	for i, answer := range answers {
		if answer == again {
			answers[i] = ""
		}
	}
	return answers, err
}

// evaluate makes one call of the script, as scripts/lua/shard.lua lays it out.
func (s *Shard) evaluate(ctx context.Context, slot string, sequence int64, ops []Op) ([]string, error) {
	notAfter := s.serverStart.Load() + time.Duration(mono.Now().Add(validity)).Milliseconds()
	args := make([]any, 0, 4+4*len(ops))
	args = append(args, &s.format, notAfter, sequence, slot)
	for i := range ops {
		args = append(args, &ops[i].Field)
	}
	for i := range ops {
		args = append(args, &ops[i].Verb, &ops[i].Subject, &ops[i].Number)
	}

	reply, err := batchScript.Run(ctx, s.rdb, s.keys, args...).Slice()
	if err != nil {
		outage := Classify(err)
		s.outage.Store(&outage)
		return nil, outage
	}
	s.outage.Store(nil)
	if len(reply) < 2 {
		return nil, fmt.Errorf("holdfast: unreadable reply %v", reply)
	}
	now, _ := reply[0].(int64)
	s.serverStart.Store(now - time.Duration(mono.Now()).Milliseconds())
	if overdue, _ := reply[1].(int64); overdue == 1 {
		s.sweep()
	}
	if len(reply) == 2 {
		return nil, errLate
	}
	text, _ := reply[2].(string)
	answers := strings.SplitN(text, "\n", len(ops))
	if len(answers) != len(ops) {
		return nil, fmt.Errorf("holdfast: %d answers to %d operations", len(answers), len(ops))
	}
	return answers, nil
}
