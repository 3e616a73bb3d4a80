package shard

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
)

var errNoConnection = errors.New("no connection to it was ready in time")

// trip is one call of the script, and what came of it.
type trip struct {
	args []any
	wait wait
	turn chan []*trip // in a convoy: those to lead, or nil once another has

	result string
	acks   int // how many replicas have its effect
	err    error
}

// wait is the WAIT that follows a call of the script, if it is for any replicas.
type wait struct {
	replicas int
	timeout  time.Duration
}

// unrepeated is a command that go-redis does not resend. Its copies would still
// hold the operations of callers who have been told that they failed.
type unrepeated struct{ *redis.StringCmd }

func (unrepeated) NoRetry() bool { return true }

func newCommand(ctx context.Context, args []any) unrepeated {
	command := redis.NewStringCmd(ctx, args...)
	command.SetFirstKeyPos(3)
	return unrepeated{command}
}

// travel makes trips in one pipeline, with one WAIT for all.
func travel(ctx context.Context, node redis.UniversalClient, asking bool, trips ...*trip) {
	pipe := node.Pipeline()
	if asking {
		pipe.Do(ctx, "asking")
	}
	var w wait
	commands := make([]unrepeated, len(trips))
	for i, t := range trips {
		commands[i], w = newCommand(ctx, t.args), wait{max(w.replicas, t.wait.replicas), max(w.timeout, t.wait.timeout)}
		_ = pipe.Process(ctx, commands[i]) // which only queues it
	}
	impatient, stop := context.WithCancel(ctx)
	defer stop()
	if client, ok := node.(*redis.Client); ok && client.Options().ReadTimeout > 0 {
		timeout := client.Options().ReadTimeout
		w.timeout = min(w.timeout, timeout/2)
		// When a new connection times out, go-redis waits as long again on another, though the node may
		// have been replaced. A cancelled context gets no more connections, and keeps the one that it has.
		defer time.AfterFunc(timeout*3/4, stop).Stop()
	}
	acks := redis.NewIntCmd(ctx, "wait", w.replicas, Millis(w.timeout))
	if w.replicas > 0 {
		_ = pipe.Process(ctx, acks)
	}

	_, err := pipe.Exec(impatient)
	if _, answered := errors.AsType[redis.Error](err); answered {
		err = nil // it is one command's alone
	} else if errors.Is(err, context.Canceled) && ctx.Err() == nil {
		err = errNoConnection
	}
	for i, t := range trips {
		t.result, t.acks, t.err = commands[i].Val(), int(acks.Val()), cmp.Or(err, commands[i].Err(), acks.Err())
	}
}
