package shard

import (
	"context"
	"fmt"
	"time"

	"github.com/holdfast/holdfast/internal/mono"
)

// A batch's first WAIT is brief, because it asks for as many replicas as there
// used to be. The second knows how many there should be.
const briefWait, longWait = 100 * time.Millisecond, time.Second

// Replication says how a client deals with replicas.
type Replication struct {
	MostAcks     int           // to wait for
	FailoverTime time.Duration // after which a primary that misses replicas is trusted without them
	// LongWaits has room for the long WAITs that all shards may have out at once. Each
	// takes a connection, from a pool that may be the application's.
	LongWaits chan struct{}
}

func (s *Shard) acksFor(t terms) int { return min(t.replicas, s.MostAcks) }

// binding reports whether a caller would rely on the operation's effect, so that replicas must have it.
// A watch that a failover undoes is made again.
func (op *Op) binding() bool {
	switch op.Verb {
	case "drop":
		return op.Number == 1
	case "skip", "status", "list", "names", "summary", "inventory", "watch", "rewatch":
		return false
	}
	return true
}

// callPatiently is call with a long WAIT, or a brief one after as long a time if there is no room for that.
func (s *Shard) callPatiently(ctx context.Context, b *batch, sent greeting, replicas int) (header, int, error) {
	select {
	case s.LongWaits <- struct{}{}:
		defer func() { <-s.LongWaits }()
		return s.call(ctx, b, sent, wait{replicas, longWait})
	case <-time.After(longWait):
	case <-ctx.Done():
	}
	return s.call(ctx, b, sent, wait{replicas, briefWait})
}

// reportShortage tells the shard that only so many replicas have answered, and
// returns the terms that follow. scripts/lua/review/replicas.lua decides when those ask for fewer.
func (s *Shard) reportShortage(ctx context.Context, known terms, answered int) (terms, error) {
	s.reroute(ctx) // this primary may have been replaced
	if !s.reporting.TryLock() {
		return known, nil // another call is at it
	}
	defer s.reporting.Unlock()
	doubtful := known.sentinels > 0 && !s.sentinelsInTouch(ctx, known.sentinels)
	s.doubting.Store(doubtful)
	return s.report(ctx, known, fmt.Sprint(answered, " ", Millis(s.FailoverTime), " ", doubtful))
}

// Accept has the shard go on at once with the replicas and Sentinels that its primary has now.
func (s *Shard) Accept(ctx context.Context) error {
	known := s.memory.recall().terms
	_, err := s.report(ctx, known, "accept")
	return err
}

func (s *Shard) report(ctx context.Context, known terms, words string) (terms, error) {
	h, _, err := s.call(ctx, newUnslotted(nil), greeting{terms: known, text: known.String() + " " + words, token: "0"}, wait{})
	if err != nil || h.epoch != known.epoch {
		return known, err
	}
	return h.terms, nil
}

// Unreplicated returns the error for a caller who cannot wait for an Answer to be replicated.
func (s *Shard) Unreplicated() error {
	if s.doubting.Load() {
		return errCutOff
	}
	return errUnreplicated
}

// Patrol calls the shard unless something else has in the given time. So an idle shard
// keeps count of its replicas, and an idle client is a witness of what the shard has.
func (s *Shard) Patrol(ctx context.Context, idle time.Duration) {
	if mono.Now().Sub(mono.Instant(s.lastDurable.Load())) >= idle {
		_, _ = s.Send(ctx, nil) // the next patrol tries again
	}
}
