package testserver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Group is a primary and its replicas.
type Group struct {
	// Nodes are the data nodes, whatever their roles are by now. The first was the primary at the start.
	Nodes []*Node

	entry string // where the replicas were told to find the primary
}

// StartGroup runs a primary with replicas, and returns once they are in sync.
func (p Program) StartGroup(ctx context.Context, replicas int, c Config) (*Group, error) {
	primary, err := p.StartNode(c)
	if err != nil {
		return nil, err
	}
	g := &Group{Nodes: []*Node{primary}, entry: primary.Addr}
	if c.Via != nil {
		g.entry = c.Via(primary.Addr)
	}
	for range replicas {
		replica, err := p.StartNode(c, "replicaof "+strings.Replace(g.entry, ":", " ", 1))
		if err != nil {
			g.Stop()
			return nil, err
		}
		g.Nodes = append(g.Nodes, replica)
	}
	return whenHealthy(ctx, g)
}

// URL returns the URL of the first primary.
func (g *Group) URL() string { return g.Nodes[0].URL() }

// Stop ends all nodes.
func (g *Group) Stop() { stop(g.Nodes) }

// AwaitHealthy waits until one running node is the primary, and all others that run are in sync with it.
func (g *Group) AwaitHealthy(ctx context.Context) error {
	return await(ctx, func() error { return inSync(ctx, running(g.Nodes)) })
}

func inSync(ctx context.Context, nodes []*Node) error {
	primaries := filter(nodes, func(n *Node) bool { return n.IsPrimary(ctx) })
	if len(primaries) != 1 {
		return fmt.Errorf("%d nodes are primaries", len(primaries))
	}
	primary := primaries[0]
	if len(nodes) == 1 {
		return nil
	}
	// Only an acknowledged write shows that the stream flows, which is up to a second after a replica is online.
	conn := primary.Client.Conn()
	defer conn.Close()
	if err := conn.Do(ctx, "eval", "return redis.call('publish', 'testserver', '')", 0).Err(); err != nil {
		return err
	}
	acks, err := conn.Wait(ctx, len(nodes)-1, 100*time.Millisecond).Result()
	if int(acks) < len(nodes)-1 {
		return errors.Join(err, fmt.Errorf("%s has %d of %d replicas", primary.Addr, acks, len(nodes)-1))
	}
	history := primary.Info(ctx, "master_replid")
	for _, n := range nodes {
		if n != primary && (n.Info(ctx, "master_link_status") != "up" || n.Info(ctx, "master_replid") != history) {
			return errors.New(n.Addr + " does not follow the primary on port " + strconv.Itoa(primary.port))
		}
	}
	return nil
}

// Topology is a Group, a Sentinel group or a Cluster.
type Topology interface {
	URL() string
	AwaitHealthy(context.Context) error
	Stop()
}

func whenHealthy[T Topology](ctx context.Context, topology T) (none T, err error) {
	if err := topology.AwaitHealthy(ctx); err != nil {
		topology.Stop()
		return none, err
	}
	return topology, nil
}

// await tries until there is no error, for at most a minute.
func await(ctx context.Context, try func() error) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		err := try()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ctx.Err(), err)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func filter(nodes []*Node, keep func(*Node) bool) []*Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *Node) bool { return !keep(n) })
}

func running(nodes []*Node) []*Node { return filter(nodes, (*Node).Running) }

func stop(nodes []*Node) {
	for _, n := range nodes {
		n.Stop()
	}
}
