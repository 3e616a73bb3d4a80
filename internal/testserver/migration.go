package testserver

import (
	"context"
	"errors"
)

// Migration is a slot on its way from one primary to another.
type Migration struct {
	From, To *Node

	cluster *Cluster
	slot    int
}

// Migrate moves a slot to a primary while it is in use, as redis-cli does.
func (c *Cluster) Migrate(ctx context.Context, slot int, to *Node) error {
	m, err := c.BeginMigration(ctx, slot, to)
	if err != nil {
		return err
	}
	return m.Finish(ctx)
}

// BeginMigration marks a slot as importing on a primary and as migrating on its owner, and moves no key.
func (c *Cluster) BeginMigration(ctx context.Context, slot int, to *Node) (*Migration, error) {
	from, err := c.Owner(ctx, slot)
	if err != nil {
		return nil, err
	}
	m := &Migration{From: from, To: to, cluster: c, slot: slot}
	if err := m.set(ctx, to, "importing", from); err != nil {
		return nil, err
	}
	return m, m.set(ctx, from, "migrating", to)
}

func (m *Migration) set(ctx context.Context, on *Node, state string, other *Node) error {
	return on.Client.Do(ctx, "cluster", "setslot", m.slot, state, m.cluster.ids[other]).Err()
}

// Keys returns up to 1,000 of the keys that have not moved.
func (m *Migration) Keys(ctx context.Context) ([]string, error) {
	return m.From.Client.ClusterGetKeysInSlot(ctx, m.slot, 1000).Result()
}

// Move moves the given keys, at once.
func (m *Migration) Move(ctx context.Context, keys ...string) error {
	args := []any{"migrate", "127.0.0.1", m.To.port, "", 0, patience.Milliseconds()}
	if password := m.cluster.config.Password; password != "" {
		args = append(args, "auth", password)
	}
	args = append(args, "keys")
	for _, key := range keys {
		args = append(args, key)
	}
	return m.From.Client.Do(ctx, args...).Err()
}

// MoveAll moves all keys. Until Finish, clients are sent after them with ASK.
func (m *Migration) MoveAll(ctx context.Context) error {
	for {
		keys, err := m.Keys(ctx)
		if err != nil || len(keys) == 0 {
			return err
		}
		if err := m.Move(ctx, keys...); err != nil {
			return err
		}
	}
}

// Finish moves the keys that are left, assigns the slot, and waits until all running nodes know.
func (m *Migration) Finish(ctx context.Context) error {
	if err := m.MoveAll(ctx); err != nil {
		return err
	}
	others := filter(m.cluster.Primaries(ctx), func(n *Node) bool { return n != m.To })
	for _, n := range append([]*Node{m.To}, others...) {
		if err := m.set(ctx, n, "node", m.To); err != nil {
			return err
		}
	}
	owner, err := m.cluster.Owner(ctx, m.slot)
	if err == nil && owner != m.To {
		return errors.New("the slot went back to " + owner.Addr)
	}
	return err
}
