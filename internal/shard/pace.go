package shard

import (
	"cmp"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/holdfast/holdfast/internal/mono"
)

const (
	// steadySlots is how many batches keep a nearby Redis busy: one for it to work on
	// while the client prepares the other. More would only be smaller.
	steadySlots = 2
	// mostSlots is for the full batches of a client's only shard, so that a long way does not limit its rate.
	mostSlots = 8
	// tardy is how long a call may be out before we suspect its connection. It allows for a brief WAIT.
	tardy = 200 * time.Millisecond
	// worthwhile is about how many operations cost as much as the call that carries them.
	worthwhile = 16
)

// slotsFor returns how many slots a shard has. They leave most of the pool to renewals and to the application.
func slotsFor(rdb redis.UniversalClient) int {
	client, ok := rdb.(*redis.Client)
	if !ok {
		return steadySlots
	}
	pool := client.Options().PoolSize
	pool = min(pool, cmp.Or(client.Options().MaxActiveConns, pool))
	return min(max(pool/3, steadySlots), mostSlots)
}

// The methods below need s.mu.

// nudge wakes a sender if there is a batch for it.
func (s *Shard) nudge() {
	if s.nextSlot() != nil {
		s.work.Signal()
	}
}

// nextSlot returns the slot for a batch that should leave now, or nil.
func (s *Shard) nextSlot() *slot {
	if (s.ripe() || s.overdue) && (s.inFlight < steadySlots || (len(s.pending) >= MaxBatch && s.flowing())) {
		return s.slotIn(free)
	}
	return nil
}

// flowing reports whether all is well with the batches in flight. If not, another would only
// hold one more connection, and have its callers wait out the same silence from the start.
func (s *Shard) flowing() bool {
	now := mono.Now()
	return !slices.ContainsFunc(s.slots, func(sl *slot) bool { return sl.state != free && (sl.failure != nil || now.Sub(sl.sent) > tardy) })
}

// ripe reports whether the line should be sent now. Callers that have just been
// answered tend to call again at once, so it waits for them to wake, unless it
// has enough calls to keep Redis busy while they do.
func (s *Shard) ripe() bool {
	inLine, elsewhere := len(s.pending), int(s.waking.Load())
	if elsewhere == 0 {
		return inLine > 0
	}
	for _, sl := range s.slots {
		elsewhere += len(sl.calls)
	}
	return inLine >= min(max(elsewhere, worthwhile), MaxBatch)
}
