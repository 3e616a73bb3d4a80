package waitqueue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/holdfast/holdfast/internal/shard"
)

// LockAll takes the named mutexes, all or none, under one lease. It takes them in byte
// order, so callers that give them in different orders cannot deadlock.
func (e *Engine) LockAll(ctx context.Context, names []string, options []Option) (*Lease, error) {
	return e.lockAll(ctx, names, &demand{settings: e.defaults.with(options)})
}

// DoAll is Do for LockAll.
func (e *Engine) DoAll(ctx context.Context, names []string, fn func(context.Context) error, options []Option) error {
	if fn == nil {
		return errNoFunction
	}
	lease, err := e.lockAll(ctx, names, &demand{settings: e.defaults.with(options), scoped: true})
	if err == nil {
		_, err = lease.run(ctx, fn)
	}
	return err
}

func (e *Engine) lockAll(ctx context.Context, names []string, d *demand) (*Lease, error) {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if err := cmp.Or(d.check(), checkNames(names)); err != nil {
		return nil, err
	}
	d.permits, d.mode = 1, shard.Waiting
	call := Acquisition{Kind: Mutex, Name: names[0], Priority: d.priority}
	return e.traced(ctx, call, func() (*Lease, error) { return e.obtainAll(ctx, names, d) })
}

func (e *Engine) obtainAll(ctx context.Context, names []string, d *demand) (*Lease, error) {
	wait, cancel := d.limit(ctx)
	defer cancel()
	for {
		lease := &Lease{parent: ctx, scoped: d.scoped, exclusive: true}
		err := e.gather(wait, lease, names, d)
		if err == nil {
			return lease, nil
		}
		_, _ = lease.freeParts(over)
		if !startsOver(wait, err) {
			return nil, err
		}
	}
}

func checkNames(names []string) error {
	switch {
	case len(names) == 0:
		return errors.New("holdfast: there are no names to lock")
	case len(names) > MaxLockAll:
		return fmt.Errorf("holdfast: %d names are over the limit of %d that can be locked together", len(names), MaxLockAll)
	}
	for _, name := range names {
		if err := checkName("the lock's name", name); err != nil {
			return err
		}
	}
	return nil
}

// gather takes each part in turn. They are renewed until all are there, and a fixed
// TTL or a max hold counts from then.
func (e *Engine) gather(ctx context.Context, lease *Lease, names []string, d *demand) error {
	interim := *d
	interim.wait, interim.maxHold, interim.fixedTTL, interim.scoped = 0, 0, 0, false
	if d.fixedTTL != 0 {
		interim.ttl = d.place()
	}
	for _, name := range names {
		q := e.Queue(Mutex, name, 1, nil)
		part, err := q.obtain(ctx, &interim)
		if err != nil {
			return err
		}
		lease.parts = append(lease.parts, part)
	}
	err := lease.eachPart(func(part *Lease) error {
		answer, err := part.ticket.confirm(ctx, d, shard.Answer{}, d.fixedTTL != 0)
		if err != nil {
			return err
		}
		return part.ticket.lease(d, answer)
	})
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, part := range lease.parts {
		part.ticket.whole, err = lease, cmp.Or(err, part.ticket.ended)
	}
	return err
}

// stopRenewing lets the other parts run out once one has ended, so that a lost lease
// needs no release. It needs engine.mu.
func (l *Lease) stopRenewing() {
	for _, part := range l.parts {
		part.ticket.whole, part.ticket.renewUntil = nil, 0
	}
}

// eachPart calls fn for all parts at once, so that they share batches, and returns the first error.
func (l *Lease) eachPart(fn func(*Lease) error) error {
	errs := make([]error, len(l.parts))
	var calls sync.WaitGroup
	for i, part := range l.parts {
		calls.Go(func() { errs[i] = fn(part) })
	}
	calls.Wait()
	return cmp.Or(errs...)
}

// freeParts is free for a lease that has parts.
func (l *Lease) freeParts(ctx context.Context) (reason, err error) {
	var mu sync.Mutex
	err = l.eachPart(func(part *Lease) error {
		lost, err := part.free(ctx)
		mu.Lock()
		defer mu.Unlock()
		if lost != nil && reason == nil {
			reason = fmt.Errorf("%q: %w", part.Name(), lost)
		}
		return err
	})
	return reason, err
}
