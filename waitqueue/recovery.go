package waitqueue

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	"github.com/holdfast/holdfast/internal/mono"
)

// resume makes up for the messages that a broken connection may have lost.
func (e *Engine) resume() {
	e.audience.tellGap()
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, l := range e.lanes {
		l.mail = mailCheck{}
	}
	now := mono.Now()
	for t := range e.allTickets {
		e.keeper.hasten(t, now)
	}
}

// newEpoch acts on a failover, a restart, a slot's migration or a loss of data.
func (l *lane) newEpoch(lost bool) {
	e := l.engine
	if len(e.lanes) == 1 {
		e.redial.Ring() // the old primary may still have our subscriber; on Cluster any node will do
	}
	if !lost {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for t := range e.allTickets {
		// One that has heard nothing yet will be answered from the new epoch.
		if t.lane == l && (t.token != 0 || t.queued != nil) {
			t.end(errDataLost)
		}
	}
}

// patrol visits the idle shards in turn: a single one every 5 s, and Cluster's at two a second.
func (e *Engine) patrol() {
	const round, quickest = 5 * time.Second, 500 * time.Millisecond
	ticker := time.NewTicker(max(round/time.Duration(len(e.lanes)), quickest))
	defer ticker.Stop()
	for i := rand.IntN(len(e.lanes)); ; i = (i + 1) % len(e.lanes) { //nolint:gosec // so that clients visit different shards
		select {
		case <-ticker.C:
			e.lanes[i].Patrol(e.life, round/2)
		case <-e.life.Done():
			return
		}
	}
}

// AcceptTopology has every shard go on with the replicas that it has; see holdfast.Factory.AcceptTopology.
func (e *Engine) AcceptTopology(ctx context.Context) error {
	for _, l := range e.lanes {
		if isClosed(e.refusing) {
			return ErrClosed
		}
		if err := l.Accept(ctx); err != nil {
			return cmp.Or(ctx.Err(), err)
		}
	}
	return nil
}

// deafAfter is how long the inbox may lack a message that Redis has sent.
const deafAfter = 3 * time.Second

// mailCheck notices when a shard's messages for watchers go missing on a connection
// that seems well, as they do when Cluster's nodes lose touch. Each message has a stamp,
// and names that of the one before. Redis forgets a stamp after a while, and then says 0.
type mailCheck struct {
	known     bool
	heard     int64        // the last stamp that is accounted for
	delivered int64        // the last that came on a message
	behind    mono.Instant // since when Redis has named another, with no message in between
}

// sortMail takes in a message's stamps. It reports whether something is missing before the
// message, and whether a later one has overtaken it, as can happen when a shard moves.
func (l *lane) sortMail(previous, stamp int64) (gap, overtaken bool) {
	l.engine.mu.Lock()
	defer l.engine.mu.Unlock()
	before := l.mail
	if stamp <= before.delivered {
		return true, true
	}
	l.mail = mailCheck{known: true, heard: max(before.heard, stamp), delivered: stamp}
	return before.known && previous != before.heard && previous != 0 && stamp > before.heard, false
}

// expect takes in the last stamp that Redis has sent. It needs engine.mu.
func (l *lane) expect(stamp int64, now mono.Instant) {
	switch m := &l.mail; {
	case !m.known:
		m.known, m.heard = true, stamp
	case stamp == m.heard || stamp == 0:
		m.behind = 0
	case m.behind == 0:
		m.behind = now
	case now.Sub(m.behind) > deafAfter:
		m.behind = now
		l.engine.redial.Ring()
	}
}
