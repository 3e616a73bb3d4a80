package topology_test

import (
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/testserver"
)

func TestLocksSurviveTheDeathOfAClusterPrimary(t *testing.T) {
	onEach(t, func(e env) {
		c := e.cluster(1, testserver.Config{})
		scenes := e.stage(c.clients, 0, e.shardWhere(c, false))
		victim := e.homeOf(c, 0)
		require.NotEmpty(e, victim.Client.PubSubChannels(e.ctx, "holdfast:URL:*").Val(), "it is the subscribers' node too")
		victim.Kill()
		e.timed("the failover", func() { e.homeOf(c, 0) })
		assert.Positive(e, scenes.end(), "Gaps")
	})
}

func TestLocksSurviveAFrozenClusterPrimary(t *testing.T) {
	onOne(t, 2, func(e env) {
		e.readTimeout = 2 * time.Second // with the default, a waiter may be away for longer than its place is kept
		c := e.cluster(1, testserver.Config{})
		scenes := e.stage(c.clients, 0, e.shardWhere(c, false))
		victim := e.homeOf(c, 0)
		e.freeze(victim)
		e.timed("the failover", func() { e.homeOf(c, 0) })
		scenes.goOn()
		require.NoError(e, victim.Resume())
		scenes.end()
	})
}

func TestLocksSurviveAManualClusterFailover(t *testing.T) {
	onOne(t, 0, func(e env) {
		c := e.cluster(1, testserver.Config{})
		scenes := e.stage(c.clients, 0, e.shardWhere(c, false))
		e.timed("the failover", func() { must(c.Failover(e.ctx, e.homeOf(c, 0)))(e) })
		scenes.end()
	})
}

func TestDeadClusterReplicaPausesOnlyUntilItIsMarked(t *testing.T) {
	onOne(t, 1, func(e env) {
		c := e.cluster(1, testserver.Config{})
		primary := e.homeOf(c, 0)
		f := e.open(c.clients[0], holdfast.WithFailoverTime(time.Hour))
		m := f.Mutex(nameOn(0, "m"))
		e.awaitReplicas(m)
		scenes := e.stage(c.clients[2:4], e.shardWhere(c, false)) // their subscribers are on the replica

		c.Replicas(e.ctx, primary)[0].Kill()
		e.timed("the pause", func() {
			e.granted(e.start(func() (*holdfast.Lease, error) { return m.Lock(e.ctx) }))
		})
		assert.Contains(e, primary.Client.ClusterNodes(e.ctx).Val(), "slave,fail ", "a grant did not wait for the replica")

		e.held(f.Mutex(nameOn(e.shardWhere(c, true), "unused")).TryLock(e.ctx))
		e.held(e.open(c.clients[1]).Mutex(nameOn(0, "m")).TryLock(e.ctx)) // under a new prefix
		scenes.end()
	})
}

func TestLocksSurviveLiveMigrations(t *testing.T) {
	t.Parallel()
	for replicas, name := range []string{"without replicas", "with replicas"} {
		t.Run(name, func(t *testing.T) {
			onOne(t, 2-replicas, func(e env) {
				c := e.cluster(replicas, testserver.Config{})
				scenes := e.stage(c.clients, 0)
				for _, to := range []int{0, 1, 2, 0} {
					require.NoError(e, c.Migrate(e.ctx, e.slotOf(c, 0), c.Nodes[to]))
					scenes.goOn()
				}
				scenes.end() // with a Gap if, on the bus, a message from the slot's new home has passed one from the old
			})
		})
	}
}

func TestLocksSurviveAHaltedMigration(t *testing.T) {
	t.Parallel()
	t.Run("with replicas", func(t *testing.T) {
		onEach(t, func(e env) {
			c := e.cluster(1, testserver.Config{})
			migrateInSteps(e, c, c.Nodes[0])
		})
	})
	for replicas, name := range []string{"to a new node without replicas", "to a new node with a replica"} {
		t.Run(name, func(t *testing.T) {
			onOne(t, 2*replicas, func(e env) {
				c := e.cluster(replicas, testserver.Config{})
				migrateInSteps(e, c, must(c.AddPrimary(e.ctx, replicas))(e))
			})
		})
	}
}

func migrateInSteps(e env, c cluster, to *testserver.Node) {
	scenes := e.stage(c.clients, 0)
	m := must(c.BeginMigration(e.ctx, e.slotOf(c, 0), to))(e)
	scenes.goOn()
	scenes.join()

	// Half moved: no script can run, and nothing may be taken for lost.
	for _, key := range must(m.Keys(e.ctx))(e) {
		if strings.HasSuffix(key, ":state") {
			require.NoError(e, m.Move(e.ctx, key))
		}
	}
	e.until("clients are turned away", func() bool { return m.From.Info(e.ctx, "errorstat_TRYAGAIN") != "" })
	time.Sleep(time.Second)

	require.NoError(e, m.MoveAll(e.ctx))
	err := m.From.Client.Exists(e.ctx, "holdfast:URL:{0}:state").Err()
	require.True(e, redis.HasErrorPrefix(err, "ASK"), err)
	scenes.goOn()
	scenes.renew()
	scenes.join()
	scenes.handOn()

	require.NoError(e, m.Finish(e.ctx))
	assert.Zero(e, scenes.end(), "Gaps")
}
