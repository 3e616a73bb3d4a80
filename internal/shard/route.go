package shard

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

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

// sendOnce runs a command on the shard's primary, and returns how many replicas have its effect.
func (s *Shard) sendOnce(ctx context.Context, args []any, w wait) (result string, acks int, err error) {
	if w.replicas == 0 {
		command := newCommand(ctx, args)
		err := s.rdb.Process(ctx, command)
		return command.Val(), 0, err
	}

	// WAIT must share its connection with the script, so on Cluster we follow redirections ourselves.
	node, err := s.primary(ctx)
	if err != nil {
		return "", 0, err
	}
	result, acks, err = sendAndWait(ctx, node, args, w, false)
	address, asking := redis.IsAskError(err)
	if !asking {
		address, _ = redis.IsMovedError(err)
	}
	if node := s.nodeAt(ctx, address); node != nil {
		return sendAndWait(ctx, node, args, w, asking)
	}
	return result, acks, err
}

func sendAndWait(ctx context.Context, node redis.UniversalClient, args []any, w wait, asking bool) (string, int, error) {
	if client, ok := node.(*redis.Client); ok && client.Options().ReadTimeout > 0 {
		w.timeout = min(w.timeout, client.Options().ReadTimeout/2)
	}
	command, acks := newCommand(ctx, args), redis.NewIntCmd(ctx, "wait", w.replicas, Millis(w.timeout))
	pipe := node.Pipeline()
	if asking {
		pipe.Do(ctx, "asking")
	}
	_, _ = pipe.Process(ctx, command), pipe.Process(ctx, acks) // which only queues them
	_, err := pipe.Exec(ctx)
	return command.Val(), int(acks.Val()), err
}

func (s *Shard) primary(ctx context.Context) (redis.UniversalClient, error) {
	if cluster, ok := s.rdb.(*redis.ClusterClient); ok {
		return cluster.MasterForKey(ctx, s.keys[0])
	}
	return s.rdb, nil
}

// nodeAt reloads a Cluster's map, and returns the node with the given address, or nil.
func (s *Shard) nodeAt(ctx context.Context, address string) *redis.Client {
	var found atomic.Pointer[redis.Client]
	if cluster, ok := s.rdb.(*redis.ClusterClient); ok && address != "" {
		_ = cluster.ForEachShard(ctx, func(_ context.Context, node *redis.Client) error { // the batch is resent if that fails
			if node.Options().Addr == address || node.NodeAddress() == address {
				found.Store(node)
			}
			return nil
		})
	}
	return found.Load()
}

// reroute has a Cluster client look up the shard's primary again. It does not by
// itself after a command that it may not resend.
func (s *Shard) reroute(ctx context.Context) {
	if cluster, ok := s.rdb.(*redis.ClusterClient); ok {
		cluster.ReloadState(ctx)
	}
}
