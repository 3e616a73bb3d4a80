package store

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// Limit bounds jobs over all workers. A field that is 0 sets no bound.
type Limit struct {
	Running int           `json:"running,omitempty"`
	Starts  int           `json:"starts,omitempty"` // in any stretch of Per
	Per     time.Duration `json:"per,omitempty"`
}

// Limits is those of one name: for all its jobs, and for each tenant's.
type Limits struct{ Name, Tenant Limit }

// GatePrefix begins the keys that are gates, and no mutex key.
const GatePrefix = "\x00holdfast gate:"

// TenantGate returns the key of the gate for one tenant's jobs of a name.
func TenantGate(name, tenant string) string { return nameGate(name + "\x00" + tenant) }

func nameGate(name string) string {
	digest := sha256.Sum256([]byte(name))
	return GatePrefix + string(digest[:16])
}

func isGate(key string) bool { return strings.HasPrefix(key, GatePrefix) }

// ledger is what a gate's row remembers.
type ledger struct {
	// Limit is the last that was applied, for a process that has no Spec.
	Limit Limit `json:"limit"`
	// Holders is the jobs that went through. Each counts for as long as its own row says that it
	// runs, so nothing has to be given back, however its turn ends.
	Holders []int64 `json:"holders,omitempty"`
	Starts  []burst `json:"starts,omitempty"`
	// LookAt is when the sweep next has business here.
	LookAt int64 `json:"look_at,omitempty"`
}

// burst is starts that count against the rate until the same time.
type burst struct {
	Until int64 `json:"until"`
	Per   int64 `json:"per"` // of the rate that let them through
	Jobs  int   `json:"jobs"`
}

// bursts is about how many a ledger has at most. Starts that are closer together count until the later one's end.
const bursts = 64

// review is how often, in microseconds, the sweep looks at a gate that its rate keeps shut, since a deploy may have
// raised that. It does so at multiples of this, so that every worker gets its look, whichever has the Spec.
const review = int64(5 * time.Minute / time.Microsecond)

// gate is a key that lets jobs through within a Limit. Only parked jobs are in its line.
type gate struct {
	ledger
	found string // the ledger as it was stored
	now   int64

	promised int       // room that this round keeps for jobs that are about to start
	heirs    []*waiter // the front of its line
	more     bool      // the line may go on behind them
}

func readGate(stored []byte, now int64) (*gate, error) {
	g := &gate{found: string(stored), now: now}
	if len(stored) > 0 {
		if err := json.Unmarshal(stored, &g.ledger); err != nil {
			return nil, fmt.Errorf("outbox: the row of a cluster limit is damaged: %w", err)
		}
	}
	g.expire()
	return g, nil
}

func (g *gate) expire() {
	g.Starts = slices.DeleteFunc(g.Starts, func(b burst) bool { return b.Until <= g.now })
}

// counts returns how much longer a burst counts. Under a shorter Per than its own that is less,
// but the ledger keeps it, as the workers that have the longer one may still be there.
func (g *gate) counts(b burst) int64 {
	return b.Until - max(0, b.Per-g.Limit.Per.Microseconds()) - g.now
}

// room returns how many more jobs may start.
func (g *gate) room() int {
	room := g.startsLeft()
	if g.Limit.Running > 0 {
		room = min(room, g.Limit.Running-len(g.Holders))
	}
	return max(0, room-g.promised)
}

func (g *gate) startsLeft() int {
	if g.Limit.Starts == 0 {
		return math.MaxInt32
	}
	left := g.Limit.Starts
	for _, b := range g.Starts {
		if g.counts(b) > 0 {
			left -= b.Jobs
		}
	}
	return left
}

// admits reports whether there is room for a job that passes no parked one.
func (g *gate) admits(w *waiter) bool {
	return g.room() > 0 && (!g.more || w.compare(g.heirs[len(g.heirs)-1]) <= 0)
}

// pass counts a job that starts.
func (g *gate) pass(id int64) {
	if g.Limit.Running > 0 {
		g.Holders = append(g.Holders, id)
	}
	if g.Limit.Starts == 0 {
		return
	}
	per := g.Limit.Per.Microseconds()
	until, grain := g.now+per, max(1, per/bursts)
	for i, b := range slices.Backward(g.Starts) {
		if b.Per == per && b.Until/grain >= until/grain {
			g.Starts[i] = burst{max(until, b.Until), per, b.Jobs + 1}
			return
		}
	}
	g.Starts = append(g.Starts, burst{until, per, 1})
}

// rest returns how long the rate keeps the gate shut, or 0.
func (g *gate) rest() time.Duration {
	if g.startsLeft() > 0 {
		return 0
	}
	least := int64(math.MaxInt64)
	for _, b := range g.Starts {
		if left := g.counts(b); left > 0 {
			least = min(least, left)
		}
	}
	return duration(least)
}

// write sends the ledger if it has changed, and reports whether the gate still needs its row.
func (g *gate) write(c *Conn, key string, occupied bool) (needed bool) {
	switch g.LookAt = 0; {
	case occupied && g.rest() > 0:
		g.LookAt = min(g.now+g.rest().Microseconds(), (g.now/review+1)*review)
	case occupied:
	case len(g.Starts) > 0:
		g.LookAt = g.Starts[len(g.Starts)-1].Until
	case len(g.Holders) == 0:
		return false
	}
	if stored, _ := json.Marshal(g.ledger); string(stored) != g.found { // of numbers, it cannot fail
		c.Exec("UPDATE holdfast_keys {by key} SET gate = ?, look_at = ? WHERE mutex_key = ?", stored, g.LookAt, []byte(key))
	}
	return true
}

// dropFinished leaves the gates only the holders that still run.
func dropFinished(c *Conn, lines map[string]*line) error {
	var holders []int64
	for _, l := range lines {
		if l.gate != nil {
			holders = append(holders, l.gate.Holders...)
		}
	}
	states := map[int64]int64{}
	for some := range slices.Chunk(holders, chunkJobs) {
		c.Query(intoMap(states), "SELECT id, state FROM holdfast_jobs {by key} WHERE id IN (?)", some)
	}
	err := c.Flush()
	for _, l := range lines {
		if l.gate != nil {
			l.gate.Holders = slices.DeleteFunc(l.gate.Holders, func(id int64) bool { return states[id] != stateRunning })
		}
	}
	return err
}
