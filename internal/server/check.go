package server

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/holdfast/holdfast/internal/shard"
)

const clusterShards = 64

// Shards returns how many shards locks are spread over on this kind of client.
func Shards(rdb redis.UniversalClient) (int, error) {
	if client := reflect.ValueOf(rdb); rdb == nil || (client.Kind() == reflect.Pointer && client.IsNil()) {
		return 0, errors.New("holdfast: the Redis client is nil")
	}
	switch rdb.(type) {
	case *redis.Ring, *redis.MultiDBClient:
		return 0, fmt.Errorf("holdfast: a %T turns to another server when one is down, where held locks look free; "+
			"use a single server, Sentinel or Cluster", rdb)
	case *redis.ClusterClient:
		return clusterShards, nil
	}
	return 1, nil
}

// Check refuses a server whose settings would break the locks. If acknowledged, changes are to wait for its replicas.
func Check(ctx context.Context, rdb redis.UniversalClient, acknowledged bool) error {
	if acknowledged && viaSentinel(rdb) {
		if err := shard.CheckSentinelRights(ctx, rdb); redis.IsPermissionError(err) {
			return fmt.Errorf("holdfast: a primary that is cut off cannot be told from one whose replicas are down; "+
				"give the user +pubsub|numsub +psubscribe &__sentinel__:hello: %w", err)
		}
	}
	cluster, isCluster := rdb.(*redis.ClusterClient)
	if !isCluster {
		return checkNode(ctx, rdb, false, acknowledged)
	}
	if err := cluster.Ping(ctx).Err(); err != nil {
		return shard.Classify(err)
	}
	return cluster.ForEachMaster(ctx, func(ctx context.Context, node *redis.Client) error {
		return checkNode(ctx, node, true, acknowledged)
	})
}

// viaSentinel knows go-redis's two failover clients by how it sets them up.
func viaSentinel(rdb redis.UniversalClient) bool {
	switch client := rdb.(type) {
	case *redis.Client:
		return client.Options().Addr == "FailoverClient"
	case *redis.ClusterClient:
		// Users can give a ClusterSlots of their own, and only its name tells theirs from go-redis's.
		slots := client.Options().ClusterSlots
		return slots != nil && strings.Contains(runtime.FuncForPC(reflect.ValueOf(slots).Pointer()).Name(), ".NewFailoverClusterClient.")
	}
	return false
}

func checkNode(ctx context.Context, node redis.UniversalClient, viaCluster, acknowledged bool) error {
	info := redis.NewInfoCmd(ctx, "info")
	if err := node.Process(ctx, info); err != nil {
		if err = shard.Classify(err); errors.Is(err, shard.ErrUnavailable) {
			return err
		}
		if acknowledged && hasReplicas(ctx, node) {
			return fmt.Errorf("holdfast: this Redis has replicas, which cannot be counted without INFO; give the user +info: %w", err)
		}
		return nil // the server keeps its settings to itself
	}
	// The policy counts even with maxmemory 0: hosted servers may not report their limit.
	if policy := info.Item("Memory", "maxmemory_policy"); policy != "" && policy != "noeviction" {
		return fmt.Errorf("holdfast: Redis has maxmemory-policy %s and may evict keys; set it to noeviction", policy)
	}
	if info.Item("Replication", "role") == "slave" {
		return errors.New("holdfast: this Redis is a replica; connect to the primary")
	}
	if info.Item("Cluster", "cluster_enabled") == "1" && !viaCluster {
		return errors.New("holdfast: this Redis is a node of a Cluster; give a *redis.ClusterClient to holdfast.New")
	}
	return nil
}

func hasReplicas(ctx context.Context, node redis.UniversalClient) bool {
	replicas, _ := node.Do(ctx, "wait", 1, 100).Int() // a user who may not even ask cannot know
	return replicas > 0
}
