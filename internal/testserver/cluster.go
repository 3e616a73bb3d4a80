package testserver

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const slots = 16384

// Cluster is a Redis Cluster.
type Cluster struct {
	// Nodes are all nodes, whatever their roles are by now. The first three were the primaries at the start.
	Nodes []*Node

	program Program
	config  Config
	ids     map[*Node]string
}

// StartCluster runs three primaries with the given number of replicas each, and returns once it could fail over.
func (p Program) StartCluster(ctx context.Context, replicas int, config Config) (*Cluster, error) {
	c := &Cluster{program: p, config: config, ids: map[*Node]string{}}
	if err := c.form(ctx, 3, replicas); err != nil {
		c.Stop()
		return nil, err
	}
	return whenHealthy(ctx, c)
}

func (c *Cluster) form(ctx context.Context, primaries, replicas int) error {
	nodes := primaries * (1 + replicas)
	for i := range nodes {
		// Replicas get the lower epochs: Valkey may never believe that a node follows one with a lower epoch than it had.
		first := [][]any{{"cluster", "set-config-epoch", nodes - i}}
		if i < primaries {
			first = append(first, []any{"cluster", "addslotsrange", i * slots / primaries, (i+1)*slots/primaries - 1})
		}
		if _, err := c.join(ctx, first...); err != nil {
			return err
		}
	}
	for i, replica := range c.Nodes[primaries:] {
		if err := c.follow(ctx, replica, c.Nodes[i%primaries]); err != nil {
			return err
		}
	}
	return nil
}

// join starts a node, gives it its first commands, and introduces it to the others.
func (c *Cluster) join(ctx context.Context, commands ...[]any) (*Node, error) {
	bus, release, err := reservePort()
	if err != nil {
		return nil, err
	}
	config := c.config
	config.Settings = append([]string{
		"cluster-enabled yes", fmt.Sprint("cluster-port ", bus), "cluster-announce-ip 127.0.0.1",
		fmt.Sprint("cluster-node-timeout ", config.downAfter()), "cluster-replica-validity-factor 0", "cluster-allow-replica-migration no",
	}, config.Settings...)
	n, err := c.program.StartNode(config)
	if err != nil {
		release()
		return nil, err
	}
	n.ports = append(n.ports, release)
	for _, command := range commands {
		err = errors.Join(err, n.Client.Do(ctx, command...).Err())
	}
	for _, other := range running(c.Nodes) {
		err = errors.Join(err, other.Client.Do(ctx, "cluster", "meet", "127.0.0.1", n.port, bus).Err())
	}
	id, idErr := n.Client.ClusterMyID(ctx).Result()
	c.Nodes, c.ids[n] = append(c.Nodes, n), id
	return n, errors.Join(err, idErr)
}

func (c *Cluster) follow(ctx context.Context, replica, primary *Node) error {
	return await(ctx, func() error { return replica.Client.ClusterReplicate(ctx, c.ids[primary]).Err() })
}

// AddPrimary adds a primary that has no slots, with replicas. Nothing else may use c meanwhile.
func (c *Cluster) AddPrimary(ctx context.Context, replicas int) (*Node, error) {
	primary, err := c.join(ctx, []any{"cluster", "set-config-epoch", 1000 * len(c.Nodes)})
	for ; err == nil && replicas > 0; replicas-- {
		var replica *Node
		if replica, err = c.join(ctx); err == nil {
			err = c.follow(ctx, replica, primary)
		}
	}
	if err != nil {
		return nil, err
	}
	return primary, c.AwaitHealthy(ctx)
}

// URL returns the Cluster's URL, in go-redis's form.
func (c *Cluster) URL() string { return c.config.url(c.Nodes, url.Values{}) }

// Stop ends all nodes.
func (c *Cluster) Stop() { stop(c.Nodes) }

// Primaries returns the running nodes that take themselves for primaries.
func (c *Cluster) Primaries(ctx context.Context) []*Node {
	return filter(c.Nodes, func(n *Node) bool { return n.IsPrimary(ctx) })
}

// Replicas returns the running nodes that follow a primary.
func (c *Cluster) Replicas(ctx context.Context, primary *Node) []*Node {
	return filter(c.Nodes, func(n *Node) bool { return n.Info(ctx, "master_port") == fmt.Sprint(primary.port) })
}

// Owner waits until all running nodes name the same running primary for a slot, and returns it.
func (c *Cluster) Owner(ctx context.Context, slot int) (owner *Node, err error) {
	err = await(ctx, func() error {
		var named []string
		for _, n := range running(c.Nodes) {
			ranges := n.Client.ClusterSlots(ctx).Val() //nolint:staticcheck // what clients route by
			i := slices.IndexFunc(ranges, func(r redis.ClusterSlot) bool { return r.Start <= slot && slot <= r.End })
			if i < 0 {
				return fmt.Errorf("%s knows no owner of slot %d", n.Addr, slot)
			}
			named = append(named, ranges[i].Nodes[0].Addr)
		}
		if named = slices.Compact(named); len(named) == 1 {
			if owner = nodeAt(c.Nodes, named[0]); owner != nil && owner.IsPrimary(ctx) {
				return nil
			}
		}
		return fmt.Errorf("slot %d is said to be on %v", slot, named)
	})
	return owner, err
}

// Failover is CLUSTER FAILOVER on a replica of the primary, which it returns once that has taken over.
func (c *Cluster) Failover(ctx context.Context, primary *Node) (*Node, error) {
	replicas := c.Replicas(ctx, primary)
	if len(replicas) == 0 {
		return nil, errors.New(primary.Addr + " has no running replica")
	}
	successor := replicas[0]
	return successor, await(ctx, func() error {
		if successor.IsPrimary(ctx) {
			return nil
		}
		if err := successor.Client.ClusterFailover(ctx).Err(); err != nil {
			return err
		}
		attempt, cancel := context.WithTimeout(ctx, failoverAttempt)
		defer cancel()
		return await(attempt, func() error {
			if !successor.IsPrimary(ctx) {
				return errors.New(successor.Addr + " has not taken over")
			}
			return nil
		})
	})
}

// failoverAttempt outlasts the five seconds after which a replica gives up a manual failover.
const failoverAttempt = 6 * time.Second

// AwaitHealthy waits until the running nodes serve all slots, agree on who is what, and are in sync.
func (c *Cluster) AwaitHealthy(ctx context.Context) error {
	return await(ctx, func() error {
		nodes, grouped := running(c.Nodes), 0
		for _, primary := range c.Primaries(ctx) {
			replicas := c.Replicas(ctx, primary)
			grouped += 1 + len(replicas)
			for _, n := range nodes {
				if err := c.knows(ctx, n, primary, replicas); err != nil {
					return err
				}
			}
			if err := inSync(ctx, append(replicas, primary)); err != nil {
				return err
			}
		}
		if grouped != len(nodes) {
			return errors.New("a replica has no running primary")
		}
		return nil
	})
}

// knows checks that n is up, and has a true picture of a primary and its replicas.
func (c *Cluster) knows(ctx context.Context, n, primary *Node, replicas []*Node) error {
	if !strings.Contains(n.Client.ClusterInfo(ctx).Val(), "cluster_state:ok") {
		return errors.New(n.Addr + " says that the Cluster is down")
	}
	view, follows := n.Client.ClusterNodes(ctx).Val(), map[string]string{}
	for line := range strings.Lines(view) {
		// A line is: id, address, flags, the id of its primary or "-", and more.
		if f := strings.Fields(line); len(f) > 3 && !strings.Contains(f[2], "fail") {
			follows[f[0]] = f[3]
		}
	}
	if follows[c.ids[primary]] != "-" || slices.ContainsFunc(replicas, func(r *Node) bool { return follows[c.ids[r]] != c.ids[primary] }) {
		return fmt.Errorf("%s is wrong about %s or its replicas:\n%s", n.Addr, primary.Addr, view)
	}
	return nil
}
