package shard

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// slotCount is how many batches may be in flight: one for Redis to work on
// while the client prepares the other.
const slotCount = 2

// Shard is a client's way to one shard. Calls wait in line for a free slot,
// which takes all of them at once. There is no timer: batches grow only as
// large as the load makes them.
type Shard struct {
	rdb     redis.Scripter
	keys    []string
	channel string
	format  string

	// The server's clock at mono's zero, in milliseconds. It only dates batches.
	serverStart atomic.Int64
	outage      atomic.Pointer[error] // why the latest call failed, if it did

	mu      sync.Mutex
	work    sync.Cond // something is pending, or the shard has closed
	pending []*Call
	slots   []*slot
	overdue bool          // the script asks for another call, even an empty one
	drained chan struct{} // for Flush
	closed  bool
}

// New returns the client's way to the shard with the given index. It does no I/O.
func New(rdb redis.Scripter, layout Layout, index int, client string) *Shard {
	s := &Shard{rdb: rdb, keys: layout.keys(index), channel: layout.channel(index, client), format: layout.format()}
	s.work.L = &s.mu
	for i := range slotCount {
		s.slots = append(s.slots, &slot{shard: s, field: slotField(client, i)})
	}
	return s
}

// Run sends batches until ctx ends. Then every call fails with ErrClosed.
func (s *Shard) Run(ctx context.Context) {
	var senders sync.WaitGroup
	for _, sl := range s.slots {
		senders.Go(func() { sl.run(ctx) })
	}
	<-ctx.Done()
	s.close()
	senders.Wait()
}

// Submit puts an operation in line.
func (s *Shard) Submit(op Op, mode Mode) *Call {
	c := s.newCall(op, mode)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.enqueue(c)
	return c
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

func (s *Shard) newCall(op Op, mode Mode) *Call {
	return &Call{shard: s, op: op, mode: mode, done: make(chan struct{})}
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
	s.closed = true
	for _, sl := range s.slots {
		s.pending = append(s.pending, sl.calls...)
	}
	for _, c := range s.pending {
		c.finish(Answer{}, ErrClosed)
		if c.inSlot = false; c.undo != nil {
			c.undo.finish(Answer{}, ErrClosed)
		}
	}
	s.pending = nil
	s.work.Broadcast()
}

// The methods below need s.mu.

func (s *Shard) enqueue(c *Call) {
	if s.closed {
		c.finish(Answer{}, ErrClosed)
		return
	}
	s.pending = append(s.pending, c)
	if len(s.pending) == 1 {
		s.work.Signal()
	}
}

func (s *Shard) noteDrained() {
	busy := slices.ContainsFunc(s.slots, func(sl *slot) bool { return len(sl.calls) > 0 })
	if s.drained != nil && len(s.pending) == 0 && !busy {
		close(s.drained)
		s.drained = nil
	}
}
