package holdfast

import (
	"time"

	"github.com/holdfast/holdfast/waitqueue"
)

type (
	// Option adjusts how a lock is taken. Given to a factory, it is the default for
	// its handles; given to a handle, the default for its calls. Later options win.
	Option = waitqueue.Option
	// FactoryOption is an Option, or one that only a factory takes.
	FactoryOption = waitqueue.FactoryOption
	// Priority orders waiters: higher first, then by arrival at Redis.
	Priority = waitqueue.Priority
	// Tracer is told of a factory's acquires and leases, for metrics and spans.
	Tracer = waitqueue.Tracer
	// Acquisition describes a call that asks for a lock, to a Tracer.
	Acquisition = waitqueue.Acquisition
)

// The named priorities are -100, 0 and 100. Any other number is valid too.
const (
	Low    = waitqueue.Low
	Normal = waitqueue.Normal
	High   = waitqueue.High
)

// WithTTL sets how long a lease outlives its process: 15 seconds by default, and
// at least 100 ms. The lease is renewed while held. This switches an inherited
// WithFixedTTL off.
func WithTTL(d time.Duration) Option { return waitqueue.WithTTL(d) }

// WithFixedTTL switches renewal off: the lease ends d after the grant unless it
// is extended, and stays in Redis when the factory closes. Zero restores renewal.
func WithFixedTTL(d time.Duration) Option { return waitqueue.WithFixedTTL(d) }

// WithMaxHold stops renewal d after the grant, so that the lease ends at most
// one TTL later. Zero means no limit.
func WithMaxHold(d time.Duration) Option { return waitqueue.WithMaxHold(d) }

// WithWait sets the longest wait for the grant. Zero means until the context ends.
func WithWait(d time.Duration) Option { return waitqueue.WithWait(d) }

// WithPriority sets the caller's rank among waiters, Normal by default. The order
// is strict, so a steady stream of higher priorities starves lower ones.
func WithPriority(p Priority) Option { return waitqueue.WithPriority(p) }

// WithOwner sets the label that status, events and refusals show. Empty means the default: host name
// and process id. Only on a call for an object lock is it also the identity that may lock again.
func WithOwner(owner string) Option { return waitqueue.WithOwner(owner) }

// WithPrefix sets the namespace of the factory's keys and channels, "holdfast"
// by default. Factories with different prefixes share no locks.
func WithPrefix(prefix string) FactoryOption { return waitqueue.WithPrefix(prefix) }

// WithReplicaAcks sets the most replicas that a grant, renewal or other change waits for. By
// default it waits for all of them. With fewer, a failover can lose a lease; 0 waits for none.
func WithReplicaAcks(most int) FactoryOption { return waitqueue.WithReplicaAcks(most) }

// WithFailoverTime sets how long locks pause when a replica stops answering, before they go
// on without it: 30 seconds by default. It must be longer than a primary that has been
// replaced can go on taking writes, which on Cluster is cluster-node-timeout.
func WithFailoverTime(d time.Duration) FactoryOption { return waitqueue.WithFailoverTime(d) }

// WithTracer has the factory tell t of each acquire and of each lease's end. Package telemetry has one for OpenTelemetry.
func WithTracer(t Tracer) FactoryOption { return waitqueue.WithTracer(t) }
