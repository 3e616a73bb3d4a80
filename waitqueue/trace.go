package waitqueue

import (
	"context"
	"errors"
	"sync"
)

// Tracer is told of a factory's acquires and leases, for metrics and spans. Its methods
// run in the callers' goroutines, and must be quick and safe for concurrent use.
type Tracer interface {
	// AcquireStart comes first. The context that it returns is only for the other two.
	AcquireStart(ctx context.Context, call Acquisition) context.Context
	// AcquireEnd has the call's result.
	AcquireEnd(ctx context.Context, lease *Lease, err error)
	// LeaseEnd comes once for each lease. loss matches ErrLost, or is nil after Release or Detach.
	LeaseEnd(ctx context.Context, loss error)
}

// Acquisition describes a call that asks for a lock.
type Acquisition struct {
	Kind     Kind
	Name     string // for LockAll, the first in byte order
	Mode     Mode   // of a reader-writer or object lock
	Priority Priority
	Try      bool // it does not wait
}

// traced runs acquire, and tells the engine's tracer.
func (e *Engine) traced(ctx context.Context, call Acquisition, acquire func() (*Lease, error)) (*Lease, error) {
	if e.tracer == nil {
		return acquire()
	}
	ctx = e.tracer.AcquireStart(ctx, call)
	lease, err := acquire()
	e.tracer.AcquireEnd(ctx, lease, err)
	if err != nil {
		return nil, err
	}
	var once sync.Once
	lease.ended = func(loss error) { once.Do(func() { e.tracer.LeaseEnd(ctx, loss) }) }
	// The holder of a lost lease may never release it.
	context.AfterFunc(lease.Context(), func() {
		if cause := context.Cause(lease.Context()); errors.Is(cause, ErrLost) && lease.held() != nil {
			lease.ended(cause)
		}
	})
	return lease, nil
}

func (l *Lease) traceEnd(reason error) {
	if l.ended != nil {
		l.ended(l.loss(reason))
	}
}
