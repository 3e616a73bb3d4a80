package shard

import (
	"context"
	"net"
	"strings"

	"github.com/redis/go-redis/v9"
)

// sendOnce makes a trip to the shard's primary.
func (s *Shard) sendOnce(ctx context.Context, t *trip, inConvoy bool) {
	cluster, isCluster := s.rdb.(*redis.ClusterClient)
	switch {
	case t.wait.replicas == 0 && !inConvoy:
		command := newCommand(ctx, t.args)
		t.err = s.rdb.Process(ctx, command)
		t.result = command.Val()
	case isCluster:
		s.sendToNode(ctx, cluster, t, inConvoy)
	default:
		travel(ctx, s.rdb, false, t)
	}
}

// sendToNode finds the primary and follows a redirection itself, since WAIT must share its connection with the script.
func (s *Shard) sendToNode(ctx context.Context, cluster *redis.ClusterClient, t *trip, inConvoy bool) {
	node, err := cluster.MasterForKey(ctx, s.keys[0])
	switch {
	case err != nil:
		t.err = err
		return
	case inConvoy:
		s.Convoys.join(ctx, node, t)
	default:
		travel(ctx, node, false, t)
	}
	address, asking := redis.IsAskError(t.err)
	if !asking {
		address, _ = redis.IsMovedError(t.err)
	}
	switch {
	case address == "":
	case t.wait.replicas == 0:
		s.sendOnce(ctx, t, false) // go-redis follows it
	default:
		cluster.ReloadState(ctx)
		to := sibling(node, address)
		defer to.Close()
		travel(ctx, to, asking, t)
	}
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

func (s *Shard) primary(ctx context.Context) (redis.UniversalClient, error) {
	if cluster, ok := s.rdb.(*redis.ClusterClient); ok {
		return cluster.MasterForKey(ctx, s.keys[0])
	}
	return s.rdb, nil
}

// reroute has a Cluster client look up the shard's primary again, which it does not by
// itself after a command that it may not resend.
func (s *Shard) reroute(ctx context.Context) {
	if cluster, ok := s.rdb.(*redis.ClusterClient); ok {
		cluster.ReloadState(ctx)
	}
}
