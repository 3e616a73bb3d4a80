package testserver

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

// MasterName is the name by which Sentinels know their primary.
const MasterName = "main"

// Sentinel is a primary with two replicas, watched by three Sentinels.
type Sentinel struct {
	*Group
	Sentinels []*Node
}

// StartSentinel runs a Sentinel group, and returns once it could fail over.
func (p Program) StartSentinel(ctx context.Context, c Config) (*Sentinel, error) {
	group, err := p.StartGroup(ctx, 2, c)
	if err != nil {
		return nil, err
	}
	s := &Sentinel{Group: group}
	settings := []string{
		fmt.Sprintf("sentinel monitor %s %s 2", MasterName, strings.Replace(group.entry, ":", " ", 1)),
		fmt.Sprintf("sentinel down-after-milliseconds %s %d", MasterName, c.downAfter()),
		fmt.Sprintf("sentinel failover-timeout %s 3000", MasterName), // a split vote is repeated after twice this
		fmt.Sprintf("sentinel parallel-syncs %s 2", MasterName),
	}
	if c.Password != "" {
		settings = append(settings, fmt.Sprintf("sentinel auth-pass %s %q", MasterName, c.Password))
	}
	for range 3 {
		n, err := p.startNode(c, append(settings, c.SentinelSettings...), "+monitor", "--sentinel")
		if err != nil {
			s.Stop()
			return nil, err
		}
		s.Sentinels = append(s.Sentinels, n)
	}
	return whenHealthy(ctx, s)
}

// URL returns the group's URL, in go-redis's form.
func (s *Sentinel) URL() string {
	config, query := s.Nodes[0].config, url.Values{"master_name": {MasterName}}
	if config.Password != "" {
		query.Set("password", config.Password)
	}
	return config.url(s.Sentinels, query)
}

// Stop ends all Sentinels and nodes.
func (s *Sentinel) Stop() { stop(s.Sentinels); s.Group.Stop() }

// Primary waits until most Sentinels name the same running primary, and returns it.
func (s *Sentinel) Primary(ctx context.Context) (primary *Node, err error) {
	err = await(ctx, func() error {
		for _, primary = range s.Nodes {
			voters := filter(running(s.Sentinels), func(sentinel *Node) bool { return s.named(ctx, sentinel) == primary })
			if 2*len(voters) > len(s.Sentinels) && primary.IsPrimary(ctx) {
				return nil
			}
		}
		primary = nil
		return errors.New("the Sentinels name no running primary")
	})
	return primary, err
}

// named returns the node that a Sentinel sends clients to.
func (s *Sentinel) named(ctx context.Context, sentinel *Node) *Node {
	words, _ := sentinel.Client.Do(ctx, "sentinel", "get-master-addr-by-name", MasterName).StringSlice()
	addr := strings.Join(words, ":")
	if addr == s.entry {
		return s.Nodes[0]
	}
	return nodeAt(s.Nodes, addr)
}

func nodeAt(nodes []*Node, addr string) *Node {
	if i := slices.IndexFunc(nodes, func(n *Node) bool { return n.Addr == addr }); i >= 0 {
		return nodes[i]
	}
	return nil
}

// Failover is SENTINEL FAILOVER, and returns the new primary. The old one goes on
// taking itself for a primary for some ten seconds, until the Sentinels demote it.
func (s *Sentinel) Failover(ctx context.Context) (*Node, error) {
	old, err := s.Primary(ctx)
	primary := old
	if err != nil {
		return nil, err
	}
	err = await(ctx, func() (err error) {
		if primary, err = s.Primary(ctx); err != nil || primary != old {
			return err
		}
		// The Sentinel refuses this while it is at work, and takes it again if it has given up.
		leader := running(s.Sentinels)[0]
		if s.named(ctx, leader) == old {
			err = leader.Client.Do(ctx, "sentinel", "failover", MasterName).Err()
		}
		return errors.Join(errors.New("the primary has not changed"), err)
	})
	return primary, err
}

// AwaitHealthy waits until the running nodes are in sync, and each running Sentinel sees them and its running peers.
func (s *Sentinel) AwaitHealthy(ctx context.Context) error {
	return await(ctx, func() error {
		nodes, sentinels := running(s.Nodes), running(s.Sentinels)
		for _, sentinel := range sentinels {
			if primary := s.named(ctx, sentinel); primary == nil || !primary.IsPrimary(ctx) {
				return errors.New(sentinel.Addr + " names no running primary")
			}
			if sees(ctx, sentinel, "replicas", "slave") < len(nodes)-1 || sees(ctx, sentinel, "sentinels", "sentinel") < len(sentinels)-1 ||
				sees(ctx, sentinel, "masters", "master") < 1 {
				return errors.New(sentinel.Addr + " does not see all that runs")
			}
		}
		return inSync(ctx, nodes)
	})
}

// sees counts the entries in one of a Sentinel's lists that have no flag but their role.
func sees(ctx context.Context, sentinel *Node, list, role string) (count int) {
	args := []any{"sentinel", list, MasterName}
	if role == "master" {
		args = args[:2]
	}
	entries := redis.NewMapStringStringSliceCmd(ctx, args...)
	_ = sentinel.Client.Process(ctx, entries)
	for _, entry := range entries.Val() {
		// After a failover, Valkey 9 can go on noting that a peer took the old primary for down.
		if strings.TrimSuffix(entry["flags"], ",master_down") == role && entry["master-link-status"] != "err" {
			count++
		}
	}
	return count
}
