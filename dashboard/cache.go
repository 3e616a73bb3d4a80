package dashboard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/holdfast/holdfast"
)

const (
	minRest   = time.Second // between two reads of one thing
	restRatio = 20          // slow reads rest so many times as long as they take, all together
	quick     = minRest / restRatio

	firstWait = time.Second            // of a request, for a value that has never been read
	freshWait = 250 * time.Millisecond // for a new value, if the last came quickly
	linger    = 3 * time.Second        // work that nobody has asked about for so long is stopped
	silence   = 3 * time.Second        // a lookup that is so much later than usual is reported

	lookupTimeout = 10 * time.Second
	scanTimeout   = 2 * time.Minute

	maxEntries = 128
	keep       = 10 * time.Minute // a value that nobody asks for
)

// reading is what is known of one thing. With an error, Data is the last good value. With neither, the first read is under way.
type reading struct {
	Data  json.RawMessage `json:"data,omitempty"`
	Error text            `json:"error,omitempty"`
	Age   int64           `json:"age"` // of Data, in milliseconds
	Now   int64           `json:"now"` // since the browser's clock may be wrong
}

// effort says how much of its source a read goes through.
type effort int

const (
	lookup effort = iota // a page at most
	scan                 // perhaps all
)

// cache shares the reads of one source among viewers, and keeps them from burdening it.
type cache struct {
	slots [2]chan struct{} // by effort, so that lookups do not wait for scans

	mu      sync.Mutex
	entries map[string]*entry
}

type entry struct {
	effort effort
	asked  time.Time
	flight *flight // or nil

	data  json.RawMessage
	dated time.Time     // when the read of data began
	err   error         // of the last read
	ended time.Time     // of the last read
	cost  time.Duration // how long a read is reckoned to take
}

// flight is a read under way.
type flight struct {
	began   time.Time
	done    chan struct{}
	cancel  context.CancelFunc
	idle    *time.Timer // which cancels it
	waiters int
}

type loader func(context.Context) (json.RawMessage, error)

func newCache() *cache {
	return &cache{slots: [...]chan struct{}{lookup: make(chan struct{}, 2), scan: make(chan struct{}, 1)}, entries: map[string]*entry{}}
}

// share returns what is known under key, and has load run if that is due.
func share[T any](ctx context.Context, c *cache, key string, effort effort, load func(context.Context) (T, error)) reading {
	return c.get(ctx, key, effort, func(ctx context.Context) (json.RawMessage, error) {
		value, err := load(ctx)
		if err != nil {
			return nil, err
		}
		return json.Marshal(value)
	})
}

func (c *cache) get(ctx context.Context, key string, effort effort, load loader) reading {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entry(key, effort)
	if e.flight == nil && time.Since(e.ended) >= c.rest(e) {
		c.start(e, load)
	}
	if f := e.flight; f != nil {
		f.idle.Reset(linger)
		c.await(ctx, e, f)
	}
	return e.reading()
}

// entry finds or adds one, and drops those that are no longer wanted.
func (c *cache) entry(key string, effort effort) *entry {
	maps.DeleteFunc(c.entries, func(_ string, e *entry) bool {
		return time.Since(e.asked) > keep && time.Since(e.ended) > e.cost*restRatio
	})
	e := c.entries[key]
	if e == nil {
		if len(c.entries) >= maxEntries {
			c.drop(c.stalest())
		}
		e = &entry{effort: effort}
		c.entries[key] = e
	}
	e.asked = time.Now()
	return e
}

func (c *cache) stalest() (stalest string) {
	for key, e := range c.entries {
		if stalest == "" || e.asked.Before(c.entries[stalest].asked) {
			stalest = key
		}
	}
	return stalest
}

func (c *cache) drop(key string) {
	if f := c.entries[key].flight; f != nil {
		f.cancel()
	}
	delete(c.entries, key)
}

// rest returns how long e must wait after its last read.
func (c *cache) rest(e *entry) time.Duration {
	if e.cost <= quick || e.outage() {
		return minRest
	}
	var slow time.Duration
	for _, other := range c.entries {
		if other.cost > quick && time.Since(other.asked) < linger {
			slow++
		}
	}
	return e.cost * restRatio * slow
}

func (c *cache) start(e *entry, load loader) {
	ctx, cancel := context.WithCancel(context.Background())
	f := &flight{began: time.Now(), done: make(chan struct{}), cancel: cancel, idle: time.AfterFunc(linger, cancel)}
	e.flight = f
	go func() {
		defer close(f.done)
		defer cancel()
		data, took, err := c.run(ctx, e.effort, load)

		c.mu.Lock()
		defer c.mu.Unlock()
		f.idle.Stop()
		if e.flight = nil; err != nil && ctx.Err() != nil {
			return // given up, which says nothing of the source
		}
		if err == nil && e.err != nil && e.effort == lookup {
			c.recovered()
		}
		e.record(data, took, err)
	}()
}

func (e *entry) record(data json.RawMessage, took time.Duration, err error) {
	first := e.ended.IsZero()
	if e.err, e.ended = err, time.Now(); err == nil {
		e.data, e.dated = data, e.ended.Add(-took)
	}
	switch {
	case e.outage():
	case first && e.effort == scan:
		e.cost = took
	default: // one read that sat through a stall must not freeze the page for minutes
		e.cost = min(took, max(quick, 2*e.cost))
	}
}

// outage reports whether the last read failed for want of an answer, which has cost the source nothing.
// A scan of the database may instead have failed because it is too much work.
func (e *entry) outage() bool {
	return e.err != nil && (e.effort == lookup || errors.Is(e.err, holdfast.ErrUnavailable))
}

func (c *cache) run(ctx context.Context, effort effort, load loader) (data json.RawMessage, took time.Duration, err error) {
	select {
	case c.slots[effort] <- struct{}{}:
		defer func() { <-c.slots[effort] }()
	case <-ctx.Done():
		return nil, 0, ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, [...]time.Duration{lookup: lookupTimeout, scan: scanTimeout}[effort])
	defer cancel()
	defer func() { // as net/http would, if this were the request's goroutine
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the read panicked: %v", cause)
		}
	}()
	began := time.Now()
	data, err = load(ctx)
	return data, time.Since(began), err
}

// await gives a flight a moment, with the cache unlocked, unless there is a value and it is known to be slow.
func (c *cache) await(ctx context.Context, e *entry, f *flight) {
	wait := firstWait
	if !e.ended.IsZero() {
		if wait = freshWait - time.Since(f.began); e.cost > quick {
			return
		}
	}
	f.waiters++
	c.mu.Unlock()
	select {
	case <-f.done:
	case <-ctx.Done():
	case <-time.After(wait):
	}
	c.mu.Lock()
	if f.waiters--; f.waiters == 0 && ctx.Err() != nil && e.ended.IsZero() {
		f.cancel() // such as a search that has been typed over
	}
}

func (e *entry) reading() reading {
	r := reading{Data: e.data, Now: moment(time.Now())}
	if e.data != nil {
		r.Age = time.Since(e.dated).Milliseconds()
	}
	if e.err != nil {
		r.Error = text(e.err.Error())
	} else if f := e.flight; f != nil && e.effort == lookup && time.Since(f.began) > silence+3*e.cost {
		r.Error = text(fmt.Sprintf("no answer for %d s", int(time.Since(f.began).Seconds())))
	}
	return r
}

// recovered has the scans start afresh, since an outage may have left them stuck, or resting for long.
func (c *cache) recovered() {
	for key, e := range c.entries {
		if e.effort == scan && (e.err != nil || e.flight != nil && time.Since(e.flight.began) > lookupTimeout/2) {
			c.drop(key)
		}
	}
}

// changed lets the next request see the effect of an action. Slow scans keep their pace.
func (c *cache) changed() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, e := range c.entries {
		if e.effort == lookup || !e.ended.IsZero() && e.cost <= quick {
			c.drop(key)
		}
	}
}
