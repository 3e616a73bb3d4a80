package waitqueue

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/holdfast/holdfast/internal/shard"
)

// Limits on what callers pass in. Past one, a call fails at once.
const (
	// MaxNameBytes bounds lock names, owners, notes, an object's fields and the key prefix.
	MaxNameBytes = 1024
	// MaxFields bounds the fields of an object's argument.
	MaxFields = 32
	// MaxLockAll bounds the names that are locked together.
	MaxLockAll = 1000
	// MinTTL is the shortest lease that renewal can be trusted to keep.
	MinTTL = 100 * time.Millisecond
	// MaxTTL is the most time that a lease can have left.
	MaxTTL = 365 * 24 * time.Hour
	// MaxSize bounds a semaphore's size. The script counts exactly up to it.
	MaxSize int64 = 1e15
)

const (
	defaultTTL          = 15 * time.Second
	defaultFailoverTime = 30 * time.Second
)

// Priority orders waiters: higher first, then by arrival at Redis. Any number
// is valid. The order is strict, so higher priorities can starve lower ones.
type Priority int

// The named priorities.
const (
	Low    Priority = -100
	Normal Priority = 0
	High   Priority = 100
)

// Option adjusts how a lock is taken. Given to a factory, it is the default for
// its handles; given to a handle, the default for its calls. Later options win.
type Option func(settings) settings

// FactoryOption is an Option, or one that only a factory takes.
type FactoryOption interface{ configure(*config) }

// WithTTL sets how long a lease outlives its process; see holdfast.WithTTL.
func WithTTL(d time.Duration) Option {
	return func(s settings) settings { s.ttl, s.fixedTTL = d, 0; return s }
}

// WithFixedTTL ends a lease d after its grant; see holdfast.WithFixedTTL.
func WithFixedTTL(d time.Duration) Option {
	return func(s settings) settings { s.fixedTTL = d; return s }
}

// WithMaxHold stops renewing after d; see holdfast.WithMaxHold.
func WithMaxHold(d time.Duration) Option {
	return func(s settings) settings { s.maxHold = d; return s }
}

// WithWait bounds the wait for a grant; see holdfast.WithWait.
func WithWait(d time.Duration) Option {
	return func(s settings) settings { s.wait = d; return s }
}

// WithPriority sets the rank among waiters; see holdfast.WithPriority.
func WithPriority(p Priority) Option {
	return func(s settings) settings { s.priority = p; return s }
}

// WithOwner names the holder; see holdfast.WithOwner.
func WithOwner(owner string) Option {
	return func(s settings) settings { s.owner = owner; return s }
}

// WithNote adds text to an object lock; see objectlock.WithNote.
func WithNote(note string) Option {
	return func(s settings) settings { s.note = note; return s }
}

// WithPrefix sets the namespace of the keys; see holdfast.WithPrefix.
func WithPrefix(prefix string) FactoryOption {
	return factoryOption(func(c *config) { c.prefix = prefix })
}

// WithReplicaAcks bounds the replicas to wait for; see holdfast.WithReplicaAcks.
func WithReplicaAcks(most int) FactoryOption {
	return factoryOption(func(c *config) { c.replication.MostAcks = most })
}

// WithFailoverTime sets how long missing replicas pause the locks; see holdfast.WithFailoverTime.
func WithFailoverTime(d time.Duration) FactoryOption {
	return factoryOption(func(c *config) { c.replication.FailoverTime = d })
}

// WithTracer has t told of each acquire; see holdfast.WithTracer.
func WithTracer(t Tracer) FactoryOption {
	return factoryOption(func(c *config) { c.tracer = t })
}

type factoryOption func(*config)

func (o factoryOption) configure(c *config) { o(c) }

func (o Option) configure(c *config) { c.defaults = c.defaults.with([]Option{o}) }

type config struct {
	prefix      string
	defaults    settings
	replication shard.Replication
	tracer      Tracer
}

func newConfig(options []FactoryOption) (config, error) {
	c := config{prefix: "holdfast", defaults: settings{ttl: defaultTTL}}
	c.replication = shard.Replication{MostAcks: math.MaxInt, FailoverTime: defaultFailoverTime, LongWaits: make(chan struct{}, 4)}
	for _, option := range options {
		if option != nil {
			option.configure(&c)
		}
	}
	switch r := c.replication; {
	case r.MostAcks < 0:
		return c, fmt.Errorf("holdfast: the count of %d replica acknowledgements is negative", r.MostAcks)
	case r.FailoverTime <= 0 || r.FailoverTime > MaxTTL:
		return c, fmt.Errorf("holdfast: the failover time is %v, but must be above 0 and at most %v", r.FailoverTime, MaxTTL)
	}
	return c, cmp.Or(checkName("the prefix", c.prefix), c.defaults.check())
}

type settings struct {
	ttl      time.Duration
	fixedTTL time.Duration
	maxHold  time.Duration
	wait     time.Duration
	priority Priority
	owner    string
	note     string
}

func (s settings) with(options []Option) settings {
	for _, option := range options {
		if option != nil {
			s = option(s)
		}
	}
	return s
}

// lifetime is how long a fresh grant lasts.
func (s *settings) lifetime() time.Duration {
	if s.fixedTTL != 0 {
		return s.fixedTTL
	}
	return s.ttl
}

// place is how long a place in line outlives its process.
func (s *settings) place() time.Duration { return min(s.lifetime(), longestPlace) }

// unaware is how long a holder may go on after Redis has lost its lease. For a fixed
// TTL, which may be very long, that is only until it next asks how the lease stands.
func (s *settings) unaware() time.Duration {
	if s.fixedTTL != 0 {
		return min(s.fixedTTL, longestLeaseInterval+time.Second)
	}
	return s.ttl
}

func (s *settings) check() error {
	switch ttl := s.lifetime(); {
	case ttl < MinTTL:
		return fmt.Errorf("holdfast: a TTL of %v is too short to honour; the least is %v", ttl, MinTTL)
	case ttl > MaxTTL:
		return fmt.Errorf("holdfast: a TTL of %v is over the limit of %v", ttl, MaxTTL)
	case s.maxHold < 0:
		return fmt.Errorf("holdfast: the max hold of %v is negative", s.maxHold)
	case s.wait < 0:
		return fmt.Errorf("holdfast: the wait of %v is negative", s.wait)
	case len(s.note) > MaxNameBytes:
		return checkName("the note", s.note)
	case s.owner != "":
		return checkName("the owner", s.owner)
	}
	return nil
}

func checkName(what, name string) error {
	switch {
	case name == "":
		return fmt.Errorf("holdfast: %s is empty", what)
	case len(name) > MaxNameBytes:
		return fmt.Errorf("holdfast: %s %.32q... has %d bytes, over the limit of %d", what, name, len(name), MaxNameBytes)
	}
	return nil
}

func checkCount(what string, n int) error {
	switch {
	case n < 1:
		return fmt.Errorf("holdfast: %s is %d, but must be at least 1", what, n)
	case int64(n) > MaxSize:
		return fmt.Errorf("holdfast: %s is %d, over the limit of %d", what, n, MaxSize)
	}
	return nil
}

func checkExtension(d time.Duration) error {
	if d <= 0 || d > MaxTTL {
		return fmt.Errorf("holdfast: cannot extend a lease by %v; the time must be above 0 and at most %v", d, MaxTTL)
	}
	return nil
}
