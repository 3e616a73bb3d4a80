//go:build unix

package locks_test

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/objectlock"
	"github.com/holdfast/holdfast/test/faults/internal/exclusion"
	"github.com/holdfast/holdfast/test/faults/internal/soak"
)

const (
	ttl         = 2 * time.Second
	leaderTTL   = 5 * time.Second // long enough to outlive a failover
	longestHold = 100 * time.Millisecond
	longestRest = 500 * time.Millisecond
	poolSize    = 3
)

// busyLocks are granted several times a second, so the time between their grants shows an outage.
var busyLocks = []string{"mutex", "pool", "catalog", "products"}

// slowWorkers take too long for every fault to wait for them. They must be served before the run ends.
var slowWorkers = []string{"renewer", "leader", "meter"}

const teller = "teller"

func (r role) workers() map[string]func(*worker) {
	workers := map[string]func(*worker){
		"mutex":     func(w *worker) { w.useMutex(w.locks.Mutex("mutex"), w.upTo(longestHold)) },
		"renewer":   func(w *worker) { w.useMutex(w.locks.Mutex("renewed"), w.upTo(2*ttl)) },
		"leader":    func(w *worker) { w.useMutex(w.locks.Mutex("leader", holdfast.WithTTL(leaderTTL)), w.upTo(3*leaderTTL)) },
		"all":       (*worker).useSeveral,
		"semaphore": (*worker).useSemaphore,
		"rwmutex":   (*worker).useRWMutex,
		"objects":   (*worker).useObjects,
		"objects 2": (*worker).useObjects,
		"listener":  (*worker).listen,
		"inspector": (*worker).inspect,
		"meter":     (*worker).measure,
	}
	if r.Database != "" {
		workers[teller] = (*worker).transfer
	}
	return workers
}

func (w *worker) useMutex(m *holdfast.Mutex, holdFor time.Duration) {
	w.contend(exclusion.Claim{Mode: "X"}, m.Lock, m.TryLock, holdFor)
}

func (w *worker) useSeveral() {
	names := pick(w.Rand, []string{"left", "right"}, []string{"right", "mutex"}, []string{"mutex", "right", "left"})
	w.contend(exclusion.Claim{Mode: "X"}, func(ctx context.Context, options ...holdfast.Option) (*holdfast.Lease, error) {
		return w.locks.LockAll(ctx, names, options...)
	}, nil, w.upTo(longestHold/2))
}

func (w *worker) useSemaphore() {
	s, permits := w.locks.Semaphore("pool", poolSize), 1+w.IntN(poolSize)
	with := func(call func(context.Context, int, ...holdfast.Option) (*holdfast.Lease, error)) acquire {
		return func(ctx context.Context, options ...holdfast.Option) (*holdfast.Lease, error) {
			return call(ctx, permits, options...)
		}
	}
	w.contend(exclusion.Claim{Permits: permits, Size: poolSize}, with(s.Acquire), with(s.TryAcquire), w.upTo(longestHold))
}

func (w *worker) useRWMutex() {
	if m := w.locks.RWMutex("catalog"); w.IntN(2) == 0 {
		w.contend(exclusion.Claim{Mode: "S"}, m.RLock, m.TryRLock, w.upTo(longestHold))
	} else {
		w.contend(exclusion.Claim{Mode: "E"}, m.Lock, m.TryLock, w.upTo(longestHold))
	}
}

func (w *worker) useObjects() {
	table, claim := w.locks.Objects("products"), exclusion.Claim{
		Mode:     pick(w.Rand, "S", "E", "X", "O"),
		Argument: []string{pick(w.Rand, "chair", "desk", objectlock.Any), pick(w.Rand, "EU", "US", objectlock.Any)},
		Owner:    pick(w.Rand, "", fmt.Sprint("editor ", w.Client%2)),
	}
	with := func(call func(context.Context, objectlock.Mode, []string, ...holdfast.Option) (*holdfast.Lease, error)) acquire {
		return func(ctx context.Context, options ...holdfast.Option) (*holdfast.Lease, error) {
			return call(ctx, objectlock.Mode(claim.Mode), claim.Argument, append(options, holdfast.WithOwner(claim.Owner))...)
		}
	}
	w.contend(claim, with(table.Lock), with(table.TryLock), w.upTo(longestHold))
}

// listen follows a mutex, whose grants and ends must come in turn wherever there is no Gap.
func (w *worker) listen() {
	sub, err := w.locks.Subscribe(w.stop, "mutex")
	if err != nil {
		w.expect(err, holdfast.ErrUnavailable, context.Canceled)
		return
	}
	last := holdfast.Event{Kind: holdfast.Gap}
	for ev := range sub.Events() {
		switch locked, wasLocked := ev.Kind == holdfast.MutexLocked, last.Kind == holdfast.MutexLocked; {
		case ev.Kind == holdfast.Gap:
			w.write(record{Gap: true})
		case last.Kind != holdfast.Gap && (locked == wasLocked || wasLocked && ev.LeaseID != last.LeaseID):
			w.write(record{Complaint: fmt.Sprintf("no Gap between the events %v and %v", last, ev)})
		case locked:
			w.write(record{Served: true})
		}
		last = ev
	}
	w.expect(sub.Err(), context.Canceled)
}

func (w *worker) inspect() {
	status, err := w.locks.Semaphore("pool", poolSize).Status(context.Background())
	held := 0
	for _, holder := range status.Holders {
		held += holder.Permits
	}
	switch {
	case err != nil:
		w.expect(err, holdfast.ErrUnavailable)
	case held > poolSize || held+status.Available != poolSize:
		w.write(record{Complaint: fmt.Sprintf("a status that does not add up: %+v", status)})
	default:
		w.write(record{Served: true})
	}
}

func (w *worker) measure() {
	files, err := os.ReadDir("/dev/fd")
	w.expect(err)
	w.write(record{Usage: &usage{soak.Measure(), int64(len(files))}})
	time.Sleep(2 * time.Second)
}
