//go:build unix

package locks_test

import (
	"context"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/shard"
	"github.com/holdfast/holdfast/internal/testserver"
	"github.com/holdfast/holdfast/test/faults/internal/soak"
)

// failoverTime is above the ten seconds or so that Sentinels take to demote an old primary.
const failoverTime = 20 * time.Second

// site is a Redis in some topology, with the faults that are particular to it.
type site struct {
	url              string
	nodes, sentinels []*testserver.Node
	sharded          bool
	faults           []fault
	settle           func() // waits until all replicas count again
}

var topologies = []struct {
	name  string
	start func(*testing.T, testserver.Program) site
}{{"single", startSingle}, {"sentinel", startSentinel}, {"cluster", startCluster}}

var persistent = testserver.Config{AOF: true}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		require.NoError(t, err)
		return value
	}
}

func startSingle(t *testing.T, p testserver.Program) site {
	n := must(p.StartNode(persistent))(t)
	t.Cleanup(n.Stop)
	return site{url: n.URL(), nodes: []*testserver.Node{n}, settle: func() {}, faults: append([]fault{
		{name: "Redis restarted with its data", inject: func(e *episode) {
			n.Kill()
			time.Sleep(ttl / 4)
			require.NoError(e, n.Restart())
		}},
		{name: "Redis paused", inject: func(e *episode) {
			require.NoError(e, n.Pause())
			e.outlastTTL()
			require.NoError(e, n.Resume())
		}},
		{name: "Redis restarted with old data", losesData: true, inject: func(e *episode) {
			since := soak.Now()
			require.NoError(e, n.Client.ConfigSet(e.Context(), "appendonly", "no").Err()) // until the restart
			e.awaitServed(soak.Now())
			e.lose(since, n.Kill)
			require.NoError(e, n.Restart())
		}},
	}, lossFaults("Redis")...)}
}

func startSentinel(t *testing.T, p testserver.Program) site {
	ctx := t.Context()
	s := must(p.StartSentinel(ctx, persistent))(t)
	t.Cleanup(s.Stop)
	return site{url: s.URL(), nodes: s.Nodes, sentinels: s.Sentinels, settle: settler(t, s), faults: replicationFaults("Sentinel", func(*episode) replicaSet {
		primary := must(s.Primary(ctx))(t)
		return replicaSet{
			primary: primary, replicas: others(s.Nodes, primary),
			awaitSuccessor: func() (*testserver.Node, error) { return s.Primary(ctx) },
			handOver:       func() (*testserver.Node, error) { return s.Failover(ctx) },
		}
	})}
}

func startCluster(t *testing.T, p testserver.Program) site {
	ctx := t.Context()
	c := must(p.StartCluster(ctx, 1, persistent))(t)
	t.Cleanup(c.Stop)
	slotOf := func(lock string) int {
		layout := shard.Layout{Prefix: "holdfast", Shards: 64}
		return int(must(c.Nodes[0].Client.ClusterKeySlot(ctx, layout.Keys(layout.Index(lock))[0]).Result())(t))
	}
	faults := replicationFaults("Cluster", func(e *episode) replicaSet {
		slot := slotOf(pick(e.random, busyLocks...))
		primary := must(c.Owner(ctx, slot))(t)
		return replicaSet{
			primary: primary, replicas: c.Replicas(ctx, primary),
			awaitSuccessor: func() (*testserver.Node, error) { return c.Owner(ctx, slot) },
			handOver:       func() (*testserver.Node, error) { return c.Failover(ctx, primary) },
		}
	})
	return site{url: c.URL(), nodes: c.Nodes, sharded: true, settle: settler(t, c), faults: append(faults,
		fault{name: "Cluster: 6 slots moved, key by key", inject: func(e *episode) {
			for _, lock := range append([]string{"leader", "account:0"}, busyLocks...) {
				e.migrate(c, slotOf(lock))
			}
		}})}
}

func others(nodes []*testserver.Node, but *testserver.Node) []*testserver.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *testserver.Node) bool { return n == but })
}

func settler(t *testing.T, topology interface{ AwaitHealthy(context.Context) error }) func() {
	return func() {
		require.NoError(t, topology.AwaitHealthy(t.Context()))
		time.Sleep(1500 * time.Millisecond) // a replica counts about a second after it is online
	}
}

func (r *run) primaries() []*testserver.Node {
	return slices.DeleteFunc(slices.Clone(r.site.nodes), func(n *testserver.Node) bool { return !n.IsPrimary(r.Context()) })
}

// sampleClients feeds the gauge with what the clients that are never killed use.
func (r *run) sampleClients() {
	for i, name := range []string{"client by URL", "borrowed client"} {
		u := r.usage[r.clients[i].Client]
		r.gauge.SampleUsage(name, u.Usage)
		r.gauge.Sample(name+": open files", u.Files, 5*int64(len(r.site.nodes))) // pools fill and empty
	}
}

func (r *run) sampleRedis() {
	var keys, fields, members, data, memory int64
	ctx := r.Context()
	for _, n := range r.primaries() {
		memory += must(strconv.ParseInt(n.Info(ctx, "used_memory"), 10, 64))(r)
		for _, key := range must(n.Client.Keys(ctx, "*").Result())(r) {
			keys++
			fields += n.Client.HLen(ctx, key).Val() // or 0, for a key of the other type
			members += n.Client.ZCard(ctx, key).Val()
			data += n.Client.MemoryUsage(ctx, key, 0).Val()
		}
	}
	r.gauge.Sample("Redis: keys", keys, 0)
	r.gauge.Sample("Redis: hash fields", fields, 20)
	r.gauge.Sample("Redis: sorted set members", members, 20)
	r.gauge.Sample("Redis: size of keys, KiB", data>>10, 16)
	r.gauge.Sample("Redis: memory, KiB", memory>>10, 2048)
}
