package shard

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// Shard is a client's way to one shard. Calls wait in line for a free slot,
// which takes all of them at once. There is no timer: batches grow only as
// large as the load makes them.
type Shard struct {
	Replication
	// Convoys is shared by all of a client's shards. It is nil if there is only one.
	Convoys *Convoys
	// Private means that rdb is ours alone, so that no hook can keep a command.
	Private bool
	// NewEpoch is called when the shard turns out to be in another server process, or to
	// have lost data. It comes before any answer from there, and must not call the shard.
	NewEpoch func(lost bool)

	rdb      redis.UniversalClient
	heeds    bool // rdb ends a read at its context's deadline
	client   string
	keys     []string
	channel  string
	preamble []any // how each call of the script starts

	serverStart atomic.Int64          // the server's clock at mono's zero, in seconds; it only dates batches
	waking      atomic.Int64          // callers that have their answer, but have not yet run
	outage      atomic.Pointer[error] // why the latest call failed, if it did
	memory      memory
	reporting   sync.Mutex   // held by the one call that reports a shortage of replicas
	doubting    atomic.Bool  // the last such report found the Sentinels silent
	lastDurable atomic.Int64 // the mono.Instant of the last batch that no replica lacked

	mu       sync.Mutex
	work     sync.Cond // a sender has something to do
	pending  []*call
	slots    []*slot
	inFlight int           // slots that are not free
	lone     bool          // the last batch had a single call, and a quick answer
	overdue  bool          // the script asks for another call, even an empty one
	drained  chan struct{} // for Flush

	dismissing bool
	closed     bool
}

// New returns the client's way to the shard with the given index. It does no I/O.
func New(rdb redis.UniversalClient, layout Layout, index int, client string) *Shard {
	s := &Shard{
		rdb: rdb, heeds: heedsDeadlines(rdb), client: client,
		keys: layout.Keys(index), channel: layout.channel(index, client),
	}
	s.preamble = []any{"evalsha", batchHash, len(s.keys), s.keys[0], s.keys[1], s.keys[2]}
	s.memory.terms, s.memory.token = terms{layout: layout.format(), epoch: "0"}, "0"
	s.work.L = &s.mu
	for i := range slotsFor(rdb) {
		s.slots = append(s.slots, newSlot(s, slotField(client, i)))
	}
	return s
}

func heedsDeadlines(rdb redis.UniversalClient) bool {
	switch client := rdb.(type) {
	case *redis.Client:
		return client.Options().ContextTimeoutEnabled && client.Options().ReadTimeout >= 0
	case *redis.ClusterClient:
		return client.Options().ContextTimeoutEnabled && client.Options().ReadTimeout >= 0
	}
	return false
}

// Run sends batches until ctx ends. Then every call fails with ErrClosed.
func (s *Shard) Run(ctx context.Context) {
	var senders sync.WaitGroup
	for range s.slots {
		senders.Go(func() {
			for sl := s.next(); sl != nil; sl = s.next() {
				sl.deliver(ctx)
			}
		})
	}
	<-ctx.Done()
	s.close()
	senders.Wait()
}

// submit puts a call in line.
//
// Passing it to a sender and back costs about as much as a round trip to a
// nearby Redis. So a caller with nobody to share a batch with makes the first
// try itself, for a few milliseconds at most.
func (s *Shard) submit(c *call) {
	s.mu.Lock()
	if s.lone && s.heeds && len(s.pending) == 0 && !s.dismissing && s.inFlight < steadySlots && s.Convoys.idle() {
		sl := s.slotIn(free)
		s.pending = append(s.pending, c)
		sl.fill()
		s.mu.Unlock()
		sl.tryOnce()
		return
	}
	s.enqueue(c)
	s.mu.Unlock()
}

// next waits for a slot with a batch to send. It returns nil once the shard is closed.
func (s *Shard) next() *slot {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ; !s.closed; s.work.Wait() {
		if sl := s.slotIn(orphaned); sl != nil {
			sl.state = sending
			return sl
		}
		if sl := s.nextSlot(); sl != nil {
			sl.fill()
			return sl
		}
	}
	return nil
}

// Dismiss fails Waiting calls with ErrClosed, now and from now on.
func (s *Shard) Dismiss() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dismissing = true
	s.failAll(func(c *call) bool { return c.mode == Waiting })
}

// Flush waits until no call is left, or ctx ends. It serves one caller at a time.
func (s *Shard) Flush(ctx context.Context) {
	drained := make(chan struct{})
	s.mu.Lock()
	s.drained = drained
	s.noteDrained()
	s.mu.Unlock()
	select {
	case <-drained:
	case <-ctx.Done():
	}
}

// Explain adds the current outage, if there is one, to the reason why a caller gave up.
func (s *Shard) Explain(err error) error {
	if outage := s.outage.Load(); outage != nil {
		return fmt.Errorf("%w (%w)", err, *outage)
	}
	return err
}

func (s *Shard) sweep() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.overdue = true
	s.work.Signal()
}

func (s *Shard) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dismissing, s.closed = true, true
	s.failAll(everyCall)
	for _, sl := range s.slots {
		sl.watchdog.Stop()
	}
	s.work.Broadcast()
}

// The methods below need s.mu.

func (s *Shard) failAll(match func(*call) bool) {
	fail(s.pending, ErrClosed, match)
	for _, sl := range s.slots {
		fail(sl.calls, ErrClosed, match)
	}
}

func everyCall(*call) bool { return true }

func fail(calls []*call, err error, match func(*call) bool) {
	for _, c := range calls {
		if match(c) {
			c.fail(err)
		}
	}
}

func (s *Shard) enqueue(c *call) {
	if s.closed || (s.dismissing && c.mode == Waiting) {
		c.fail(ErrClosed)
		return
	}
	s.pending = append(s.pending, c)
	s.nudge()
}

func (s *Shard) slotIn(state slotState) *slot {
	for _, sl := range s.slots {
		if sl.state == state {
			return sl
		}
	}
	return nil
}

func (s *Shard) noteDrained() {
	if s.drained == nil {
		return
	}
	busy := slices.ContainsFunc(s.slots, func(sl *slot) bool { return len(sl.calls) > 0 })
	if len(s.pending) == 0 && !busy {
		close(s.drained)
		s.drained = nil
	}
}
