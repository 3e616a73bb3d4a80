package shard

import (
	"context"
	"net"
	"strings"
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
	if from, ok := node.(*redis.Client); ok && address != "" && s.reroute(ctx) {
		to := sibling(from, address)
		defer to.Close()
		return sendAndWait(ctx, to, args, w, asking)
	}
	return result, acks, err
}

// sibling returns a client like node for another address. The Cluster client
// may not know that node yet, and never lends out one that has no slots.
func sibling(node *redis.Client, address string) *redis.Client {
	options := *node.Options()
	if port, hostless := strings.CutPrefix(address, ":"); hostless {
		host, _, _ := net.SplitHostPort(options.Addr)
		address = net.JoinHostPort(host, port)
	}
	options.Addr, options.NodeAddress, options.MinIdleConns, options.PushNotificationProcessor = address, address, 0, nil
	return redis.NewClient(&options)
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

// reroute has a Cluster client look up the shard's primary again, which it does not by
// itself after a command that it may not resend. It reports whether the client is one.
func (s *Shard) reroute(ctx context.Context) bool {
	cluster, ok := s.rdb.(*redis.ClusterClient)
	if ok {
		cluster.ReloadState(ctx)
	}
	return ok
}
