package shard

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// A batch's first WAIT is brief, because it asks for as many replicas as there
// used to be. The second knows how many there should be.
const briefWait, longWait = 100 * time.Millisecond, time.Second

const (
	// Every Sentinel publishes on this channel of every server that it reaches, about every 2 s.
	helloChannel = "__sentinel__:hello"
	helloWait    = 3 * time.Second
)

// Replication says how a client deals with replicas.
type Replication struct {
	MostAcks     int           // to wait for
	FailoverTime time.Duration // after which a primary that misses replicas is trusted without them
}

func (s *Shard) acksFor(t terms) int { return min(t.replicas, s.MostAcks) }

// binding reports whether a caller would rely on the operation's effect, so that replicas must have it.
// A release that a failover undoes only leaves a lease to expire, and a lost watch is made again.
func (op *Op) binding() bool {
	switch op.Verb {
	case "drop", "skip", "status", "list", "names", "summary", "inventory", "watch":
		return false
	}
	return true
}

// reportShortage tells the shard that only so many replicas have answered, and
// returns the terms that follow. scripts/lua/replicas.lua decides when those ask for fewer.
func (s *Shard) reportShortage(ctx context.Context, known terms, answered int) (terms, error) {
	s.reroute(ctx) // this primary may have been replaced
	if !s.reporting.TryLock() {
		return known, nil // another call is at it
	}
	defer s.reporting.Unlock()
	doubtful := known.sentinels > 0 && !s.sentinelsInTouch(ctx, known.sentinels)
	report := fmt.Sprintf("%s %d %d %t", known, answered, Millis(s.FailoverTime), doubtful)
	h, _, err := s.call(ctx, newUnslotted(nil), known, report, "0", wait{})
	if err != nil || h.epoch != known.epoch {
		return known, err
	}
	return h.terms, nil
}

// sentinelsInTouch reports whether at least half of the Sentinels still reach the primary. The
// others cannot replace it unseen. A user who may not listen to them has to take that on trust.
func (s *Shard) sentinelsInTouch(ctx context.Context, sentinels int) bool {
	ctx, cancel := context.WithTimeout(ctx, helloWait)
	defer cancel()
	primary, err := s.primary(ctx)
	if err != nil {
		return false
	}
	hellos := primary.PSubscribe(ctx, helloChannel) // by pattern, or we would count as a Sentinel
	defer hellos.Close()
	defer context.AfterFunc(ctx, func() { _ = hellos.Close() })()

	heard := map[string]bool{}
	for 2*len(heard) < sentinels {
		hello, err := hellos.ReceiveMessage(ctx)
		if err != nil {
			return redis.HasErrorPrefix(err, "NOPERM")
		}
		if words := strings.Split(hello.Payload, ","); len(words) > 2 {
			heard[words[2]] = true // the Sentinel's id
		}
	}
	return true
}
