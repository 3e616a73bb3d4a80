package shard

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// Convoys lets a client's batches for different shards of one Cluster node share a round
// trip and a WAIT. Spread over many shards, calls seldom share a batch. The zero value is ready.
type Convoys struct {
	batches atomic.Int64 // in the slots of all shards

	mu    sync.Mutex
	roads map[*redis.Client]*road // by node, while any convoy is under way
}

// road is the way to one node.
type road struct {
	underWay int
	waiting  []*trip
}

func (c *Convoys) idle() bool { return c == nil || c.batches.Load() == 0 }

func (c *Convoys) count(batches int64) {
	if c != nil {
		c.batches.Add(batches)
	}
}

// join makes t's trip with the next convoy to node. If fewer than steadySlots are under way, that
// leaves at once. Its first member sends it, so all must have contexts that end together.
func (c *Convoys) join(ctx context.Context, node *redis.Client, t *trip) {
	if t.turn == nil {
		t.turn = make(chan []*trip, 1)
	}
	r := c.enter(node, t)
	convoy := <-t.turn
	if convoy == nil {
		return
	}
	// One on a dead connection must not block the road.
	giveWay := time.AfterFunc(tardy, func() { c.leave(node, r) })
	travel(ctx, node, false, convoy...)
	if giveWay.Stop() {
		c.leave(node, r)
	}
	for _, carried := range convoy[1:] {
		carried.turn <- nil
	}
}

func (c *Convoys) enter(node *redis.Client, t *trip) *road {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.roads[node]
	if r == nil {
		if r = new(road); c.roads == nil {
			c.roads = map[*redis.Client]*road{}
		}
		c.roads[node] = r
	}
	if r.underWay < steadySlots {
		r.underWay++
		t.turn <- []*trip{t}
	} else {
		r.waiting = append(r.waiting, t)
	}
	return r
}

// leave has those who wait set off as the next convoy.
func (c *Convoys) leave(node *redis.Client, r *road) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(r.waiting) > 0 {
		r.waiting[0].turn <- r.waiting
		r.waiting = nil
	} else if r.underWay--; r.underWay == 0 {
		delete(c.roads, node)
	}
}
