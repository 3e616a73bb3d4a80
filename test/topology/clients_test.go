package topology_test

import (
	"crypto/tls"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/testserver"
)

// The least that users need. Every test runs with no more, so a right that only a fault calls for shows too.
const (
	singleRights = "~holdfast:* &holdfast:* +eval +evalsha +subscribe +publish +ping +time +del " +
		"+hget +hmget +hset +hdel +hscan +zadd +zrem +zrange +zrangebylex +zlexcount"
	replicaRights  = singleRights + " +info +wait"
	sentinelRights = replicaRights + " +pubsub|numsub +psubscribe &__sentinel__:hello"
	clusterRights  = replicaRights + " +cluster|nodes +cluster|shards +asking"
	// watcherRights are those on the Sentinels themselves.
	watcherRights = "+sentinel|get-master-addr-by-name +sentinel|sentinels +subscribe +ping &+switch-master &+replica-reconf-done"

	// These are what go-redis needs for some borrowed clients.
	failoverClusterRights = " +sentinel|replicas"
	readOnlyRights        = " +readonly"
)

// client is one way to reach a topology.
type client struct {
	name   string
	url    string
	borrow func() redis.UniversalClient
}

// open returns a new factory. It shares locks only with those of the same client.
func (e env) open(c client, options ...holdfast.FactoryOption) *holdfast.Factory {
	e.Helper()
	options = append([]holdfast.FactoryOption{holdfast.WithPrefix("holdfast:" + c.name)}, options...)
	if c.borrow == nil {
		return e.use(holdfast.Open(e.ctx, c.url, options...))
	}
	rdb := c.borrow()
	e.Cleanup(func() { _ = rdb.Close() })
	return e.use(holdfast.New(e.ctx, rdb, options...))
}

// secure closes the default user to clients, and returns how they connect.
func secure(config *testserver.Config, rights string) (scheme string, tlsConfig *tls.Config) {
	config.Password = "administrator"
	config.Settings = append(config.Settings, "user app on >p@ss/word "+rights)
	if config.TLS == nil {
		return "redis", nil
	}
	return "rediss", config.TLS.Client()
}

func addrs(nodes []*testserver.Node) (list []string) {
	for _, n := range nodes {
		list = append(list, n.Addr)
	}
	return list
}

// sentinel is a Sentinel group and the ways to reach it, of which the first is by URL.
type sentinel struct {
	*testserver.Sentinel
	clients []client
}

func (e env) sentinel(config testserver.Config) sentinel {
	e.Helper()
	scheme, tlsConfig := secure(&config, sentinelRights)
	config.SentinelSettings = []string{
		"user watcher on >watch " + watcherRights,
		"user router on >watch " + watcherRights + failoverClusterRights,
	}
	s := must(e.program.StartSentinel(e.ctx, config))(e)
	e.Cleanup(s.Stop)
	options := func(user string) *redis.FailoverOptions {
		return &redis.FailoverOptions{
			MasterName: testserver.MasterName, SentinelAddrs: addrs(s.Sentinels), TLSConfig: tlsConfig,
			Username: "app", Password: "p@ss/word", SentinelUsername: user, SentinelPassword: "watch",
		}
	}
	return sentinel{s, []client{
		{name: "URL", url: fmt.Sprintf("%s+sentinel://app:p%%40ss%%2Fword@%s/%s?sentinel_username=watcher&sentinel_password=watch",
			scheme, strings.Join(addrs(s.Sentinels), ","), testserver.MasterName)},
		{name: "FailoverClient", borrow: func() redis.UniversalClient { return redis.NewFailoverClient(options("watcher")) }},
		{name: "FailoverClusterClient", borrow: func() redis.UniversalClient { return redis.NewFailoverClusterClient(options("router")) }},
	}}
}

// cluster is a Cluster and the ways to reach it, of which the first is by URL.
type cluster struct {
	*testserver.Cluster
	clients []client
}

func (e env) cluster(replicas int, config testserver.Config) cluster {
	e.Helper()
	scheme, tlsConfig := secure(&config, clusterRights)
	config.Settings = append(config.Settings, "user reader on >p@ss/word "+clusterRights+readOnlyRights,
		"user elder on >p@ss/word "+strings.Replace(clusterRights, "cluster|shards", "cluster|slots", 1))
	c := must(e.program.StartCluster(e.ctx, replicas, config))(e)
	e.Cleanup(c.Stop)
	borrow := func(options redis.ClusterOptions) func() redis.UniversalClient {
		options.Password, options.TLSConfig, options.ReadTimeout = "p@ss/word", tlsConfig, e.readTimeout
		return func() redis.UniversalClient {
			own := options
			own.Addrs = addrs(c.Nodes) // go-redis appends to it
			return redis.NewClusterClient(&own)
		}
	}
	return cluster{c, []client{
		// The third node has shard 0, and is the one that tests kill. Clients must not depend on the node that they started from.
		{name: "URL", url: scheme + "://app:p%40ss%2Fword@" + c.Nodes[2].Addr},
		{name: "ClusterClient", borrow: borrow(redis.ClusterOptions{Username: "app"})},
		{name: "ReadOnly", borrow: borrow(redis.ClusterOptions{Username: "reader", ReadOnly: true})},
		{name: "RouteRandomly", borrow: borrow(redis.ClusterOptions{Username: "reader", RouteRandomly: true})},
		// go-redis falls back on CLUSTER SLOTS, which does not list a node that has no slots.
		{name: "ClusterSlots", borrow: borrow(redis.ClusterOptions{Username: "elder"})},
	}}
}
