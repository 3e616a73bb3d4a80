package enqueue

import (
	"context"
	"errors"
	"time"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/objectlock"
	"github.com/holdfast/holdfast/waitqueue"
)

// Clients may match these texts.
var (
	errExists = errors.New("Lock already exists!")     //nolint:revive,staticcheck // the protocol's words
	errNoLock = errors.New("The lock does not exist!") //nolint:revive,staticcheck // the protocol's words
)

// locks carries out requests in Redis.
type locks struct {
	*holdfast.Factory
	recent *recent
}

func (r lockRequest) ttl() time.Duration { return max(r.timeout, waitqueue.MinTTL) }

func (r lockRequest) options() []holdfast.Option {
	n := note{uuid: r.uuid, wait: r.wait.Milliseconds(), timeout: r.timeout.Milliseconds(), timestamp: time.Now().UnixMilli()}
	return []holdfast.Option{
		holdfast.WithFixedTTL(r.ttl()), holdfast.WithOwner(r.owner), objectlock.WithNote(n.String()),
	}
}

// try takes the lock if that needs no wait. It returns a *BusyError only if the uuid is free.
func (l locks) try(ctx context.Context, r lockRequest) (binding, error) {
	lease, err := l.Objects(r.name).TryLock(ctx, r.mode, r.argument, r.options()...)
	if err == nil {
		return l.keep(ctx, r, lease)
	}
	if errors.Is(err, holdfast.ErrBusy) {
		if _, inUse := l.checkFree(ctx, r.uuid); inUse != nil {
			return binding{}, inUse
		}
	}
	return binding{}, err
}

// wait queues for the lock. If ctx ends, it leaves none.
func (l locks) wait(ctx context.Context, r lockRequest) (binding, error) {
	lease, err := l.Objects(r.name).Lock(ctx, r.mode, r.argument, append(r.options(), holdfast.WithWait(r.wait))...)
	if err != nil {
		return binding{}, err
	}
	work, cancel := inRedis(ctx)
	defer cancel()
	held, err := l.keep(work, r, lease)
	if err == nil && ctx.Err() != nil {
		l.undo(ctx, held)
		return binding{}, ctx.Err()
	}
	return held, err
}

// keep binds the request's uuid to a fresh lease and leaves both to Redis, or else releases the lease.
func (l locks) keep(ctx context.Context, r lockRequest, lease *holdfast.Lease) (binding, error) {
	until := time.Now().Add(r.ttl())
	held, err := l.bind(ctx, r.uuid, lease, r.ttl())
	if err != nil {
		lease.Release(ctx)
		return binding{}, err
	}
	lease.Detach()
	l.recent.put(held, until)
	return held, nil
}

// undo takes back a lock that its client will never hear of. Expiry backs it up.
func (l locks) undo(ctx context.Context, b binding) {
	ctx, cancel := inRedis(ctx)
	defer cancel()
	if err := l.release(ctx, b); err == nil || errors.Is(err, errNoLock) {
		_ = l.unbind(ctx, b)
	}
}

// unlock releases the lock of uuid, and returns the binding that is left without one, if any.
// After an error other than errNoLock the binding must stay, for the client to try again.
func (l locks) unlock(ctx context.Context, uuid string) (dead binding, err error) {
	b, guessed := l.recent.take(uuid)
	if guessed {
		err = l.release(ctx, b)
	}
	if !guessed || errors.Is(err, errNoLock) {
		if b, err = l.find(ctx, uuid); err == nil {
			err = l.release(ctx, b)
		}
	}
	if err != nil && !errors.Is(err, errNoLock) {
		return binding{}, err
	}
	return b, err
}

func (l locks) release(ctx context.Context, b binding) error {
	err := l.Objects(b.name).Release(ctx, b.lockID)
	if errors.Is(err, holdfast.ErrNotHeld) {
		return errNoLock
	}
	return err
}

func (l locks) promote(ctx context.Context, uuid string) error {
	b, err := l.find(ctx, uuid)
	if err != nil {
		return err
	}
	lease, err := l.Objects(b.name).Promote(ctx, b.lockID)
	switch {
	case err == nil:
		lease.Detach()
	case errors.Is(err, holdfast.ErrNotHeld):
		return errNoLock
	}
	return err
}
