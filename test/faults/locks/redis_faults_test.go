//go:build unix

package locks_test

import (
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testserver"
	"github.com/holdfast/holdfast/test/faults/internal/exclusion"
	"github.com/holdfast/holdfast/test/faults/internal/soak"
)

// lose destroys what was written since an instant, and tells the checker. Nothing else gets an excuse.
func (e *episode) lose(since soak.Instant, destroy func()) {
	from := soak.Now()
	destroy()
	e.Losses = append(e.Losses, exclusion.Loss{Since: since, From: from, Until: soak.Now(), LastToken: time.Now().UnixMicro()})
}

func (e *episode) flush() {
	primaries := e.primaries()
	e.lose(0, func() {
		each(primaries, func(n *testserver.Node) { require.NoError(e, n.Client.FlushAll(e.Context()).Err()) })
	})
}

func lossFaults(topology string) []fault {
	return []fault{
		{name: "FLUSHALL", losesData: true, inject: (*episode).flush},
		{name: "FLUSHALL, and a new client calls first", losesData: true, inject: func(e *episode) {
			witnesses, newcomer := e.clients[:3], e.clients[3]
			newcomer.Kill()
			e.signal(syscall.SIGSTOP, witnesses...)
			e.flush()
			e.spawn(newcomer)
			time.Sleep(longestRest)
			e.signal(syscall.SIGCONT, witnesses...)
		}},
		{name: topology + " restarted without any data", losesData: true, inject: func(e *episode) {
			e.lose(0, func() { each(e.site.nodes, (*testserver.Node).Kill) })
			each(e.site.nodes, func(n *testserver.Node) { require.NoError(e, n.RestartEmpty()) })
			e.repairLater(func() {})
		}},
	}
}

// replicaSet is a primary that has a busy lock, and its replicas.
type replicaSet struct {
	primary                  *testserver.Node
	replicas                 []*testserver.Node
	awaitSuccessor, handOver func() (*testserver.Node, error)
}

// replicationFaults are those of Sentinel and Cluster. A failover ends when there is a new primary.
func replicationFaults(topology string, choose func(*episode) replicaSet) []fault {
	of := func(name string, inject func(*episode, replicaSet)) fault {
		return fault{name: topology + ": " + name, inject: func(e *episode) { inject(e, choose(e)) }}
	}
	return append(lossFaults(topology),
		of("replica restarted", func(e *episode, s replicaSet) {
			e.restart(pick(e.random, s.replicas...))
			e.repairLater(func() {})
		}),
		of("replica lost", func(e *episode, s replicaSet) { e.kill(pick(e.random, s.replicas...)) }),
		of("primary killed", func(e *episode, s replicaSet) {
			e.kill(s.primary)
			must(s.awaitSuccessor())(e)
		}),
		of("primary killed while ahead of its replicas", func(e *episode, s replicaSet) {
			each(s.replicas, func(n *testserver.Node) { require.NoError(e, n.Pause()) })
			require.NoError(e, s.primary.Client.ClientKillByFilter(e.Context(), "type", "replica").Err())
			time.Sleep(longestRest)
			e.kill(s.primary)
			each(s.replicas, func(n *testserver.Node) { require.NoError(e, n.Resume()) })
			must(s.awaitSuccessor())(e)
		}),
		of("primary paused", func(e *episode, s replicaSet) {
			require.NoError(e, s.primary.Pause())
			must(s.awaitSuccessor())(e)
			e.repairLater(func() { require.NoError(e, s.primary.Resume()) })
		}),
		of("forced failover", func(e *episode, s replicaSet) {
			must(s.handOver())(e)
			e.repairLater(func() {})
		}),
	)
}

// kill leaves a node dead until the clients have been served without it.
func (e *episode) kill(n *testserver.Node) {
	n.Kill()
	e.repairLater(func() { e.restart(n) })
}

func (e *episode) restart(n *testserver.Node) {
	require.NoError(e, pick(e.random, n.Restart, n.RestartEmpty)())
}

// migrate moves a slot slowly enough for clients to meet every stage.
func (e *episode) migrate(c *testserver.Cluster, slot int) {
	const stage = 100 * time.Millisecond
	ctx := e.Context()
	to := pick(e.random, others(c.Primaries(ctx), must(c.Owner(ctx, slot))(e))...)
	m := must(c.BeginMigration(ctx, slot, to))(e)
	for _, key := range must(m.Keys(ctx))(e) {
		time.Sleep(stage)
		require.NoError(e, m.Move(ctx, key))
	}
	time.Sleep(stage)
	require.NoError(e, m.Finish(ctx))
}
