package rig

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"

	"github.com/holdfast/holdfast/internal/testserver"
)

// Setup is an arrangement of Redis servers.
type Setup int

// The setups.
const (
	Single  Setup = iota
	Distant       // every answer takes 1 ms longer
	Replicated
	Cluster // of three primaries
	ReplicatedCluster
)

// Redis is a Setup that runs.
type Redis struct {
	URL       string
	Primaries []*testserver.Node
	Stop      func()
}

// Start starts private servers of the first kind on the PATH. Their slow logs keep all commands of over 0.5 ms.
func (s Setup) Start(ctx context.Context) (Redis, error) {
	if len(testserver.Installed()) == 0 {
		return Redis{}, errors.New("no redis-server on the PATH")
	}
	program, replicas := testserver.Installed()[0], 0
	config := testserver.Config{Settings: []string{"slowlog-log-slower-than 500", "slowlog-max-len 100000"}}
	if s == Replicated || s == ReplicatedCluster {
		replicas = 1
	}
	if s == Cluster || s == ReplicatedCluster {
		cluster, err := program.StartCluster(ctx, replicas, config)
		if err != nil {
			return Redis{}, err
		}
		return Redis{cluster.URL(), cluster.Nodes[:3], cluster.Stop}, nil
	}
	group, err := program.StartGroup(ctx, replicas, config)
	if err != nil {
		return Redis{}, err
	}
	r := Redis{group.URL(), group.Nodes[:1], group.Stop}
	if s == Distant {
		return r.delayed()
	}
	return r, nil
}

func (r Redis) delayed() (Redis, error) {
	proxy := toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), "", "127.0.0.1:0", r.Primaries[0].Addr)
	_, err := proxy.Toxics.AddToxicJson(strings.NewReader(`{"type": "latency", "attributes": {"latency": 1}}`))
	if err = errors.Join(err, proxy.Start()); err != nil {
		r.Stop()
		return Redis{}, err
	}
	return Redis{"redis://" + proxy.Listen, r.Primaries, func() { proxy.Stop(); r.Stop() }}, nil
}

// LongestCommand returns the longest that a primary has spent on one command, or 0.5 ms if that is more.
func (r Redis) LongestCommand(ctx context.Context) (time.Duration, error) {
	longest := 500 * time.Microsecond
	for _, node := range r.Primaries {
		rdb := redis.NewClient(&redis.Options{Addr: node.Addr})
		slow, err := rdb.SlowLogGet(ctx, -1).Result()
		if err = errors.Join(err, rdb.Close()); err != nil {
			return 0, err
		}
		for _, entry := range slow {
			longest = max(longest, entry.Duration)
		}
	}
	return longest, nil
}
