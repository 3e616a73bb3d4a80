package shard

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// longestClosure bounds how long a loss of data closes a shard, so that one very
// long TTL cannot keep every other lock shut.
const longestClosure = time.Minute

// terms is what clients know of a shard; see scripts/lua/review/charter.lua.
type terms struct {
	layout    string
	epoch     string // "0" before the first answer
	replicas  int
	sentinels int
	longest   time.Duration
}

func (t terms) String() string {
	return fmt.Sprintf("%s %s %d %d %d", t.layout, t.epoch, t.replicas, t.sentinels, Millis(t.longest))
}

// header is what a result says of the shard.
type header struct {
	terms
	token     string        // the shard's last
	lost      bool          // the shard lacks something that this client has seen
	closedFor time.Duration // how long it will grant nothing
}

// readHeader reads the rest of a result's first line, which has terms only if they may differ from those sent.
func readHeader(line Words, sent terms) header {
	h := header{terms: sent, token: line.Next()}
	if line != "" {
		h.lost, h.closedFor = line.Next() == "lost", line.Duration()
		h.terms = terms{layout: line.Next(), epoch: line.Next(), replicas: line.Int(), sentinels: line.Int(), longest: line.Duration()}
	}
	return h
}

// greeting is what this client has seen of a shard. Every batch shows it to the
// script, which is how a loss of data comes to light.
type greeting struct {
	terms
	text  string // of the terms
	token string
}

// memory keeps the greeting.
type memory struct {
	longest atomic.Int64 // the most that Cover was told

	mu sync.Mutex
	greeting
}

// Cover has the shard stay closed for at least d after a loss of data. It must come
// before the request for a lease whose holder could go on unaware for that long.
func (s *Shard) Cover(d time.Duration) {
	m, wanted := &s.memory, int64(min(d, longestClosure))
	for known := m.longest.Load(); known < wanted && !m.longest.CompareAndSwap(known, wanted); {
		known = m.longest.Load()
	}
}

// Replicated reports whether changes wait for replicas, as far as the last answer knew.
func (s *Shard) Replicated() bool {
	return s.acksFor(s.memory.recall().terms) > 0
}

func (m *memory) recall() greeting {
	m.mu.Lock()
	defer m.mu.Unlock()
	if longest := time.Duration(m.longest.Load()); longest > m.terms.longest || m.text == "" {
		m.terms.longest = max(m.terms.longest, longest)
		m.text = m.String()
	}
	return m.greeting
}

// learn takes in a result's header. Its epoch and token count only if it is durable, since
// an orderly failover may undo the rest, and a primary that has been replaced may still answer.
// It reports false for a result that a newer epoch has overtaken.
func (s *Shard) learn(sent terms, h header, durable bool) bool {
	m := &s.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	switch known := m.epoch; {
	case h.epoch == known:
	case sent.epoch != known:
		return false
	case !durable:
		h.epoch = known
	case known != "0":
		s.NewEpoch(h.lost) // under the mutex, so that no answer from the new epoch passes it
	}
	if durable {
		m.token = max(m.token, h.token)
	}
	if hasNews := h.terms != sent; hasNews { // without any, ours may be the newer
		h.longest = max(h.longest, m.terms.longest)
		m.terms, m.text = h.terms, h.String()
	}
	return true
}
