package enqueue

import (
	"context"
	"errors"
	"time"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/waitqueue"
)

const (
	bindingPrefix = "holdfast:enqueue:"
	leaseIDBytes  = 36
	// maxNameBytes leaves room for a lease id in a binding's label.
	maxNameBytes = waitqueue.MaxNameBytes - leaseIDBytes
	// bindingMargin keeps a binding alive past its lock even if their shards' clocks drift apart.
	bindingMargin = time.Second
)

// binding ties a client's uuid to an object lock. In Redis it is a mutex named after
// the uuid, whose owner label is the lock's lease id followed by its name.
//
// A binding is made after its lock, so it expires later, and one whose lock is not
// held is dead for good. Anybody may remove that, by id, which cannot hit a successor.
type binding struct {
	uuid, id     string // id is the mutex's lease
	name, lockID string
}

// bind ties uuid to lock, or returns errExists if it is tied to another that is still held.
func (l locks) bind(ctx context.Context, uuid string, lock *holdfast.Lease, ttl time.Duration) (binding, error) {
	b := binding{uuid: uuid, name: lock.Name(), lockID: lock.ID()}
	mutex := l.Mutex(bindingPrefix+uuid, holdfast.WithOwner(b.lockID+b.name), holdfast.WithFixedTTL(min(ttl+bindingMargin, waitqueue.MaxTTL)))
	for {
		lease, err := mutex.TryLock(ctx)
		if err == nil {
			b.id = lease.ID()
			lease.Detach()
			return b, nil
		}
		if !errors.Is(err, holdfast.ErrBusy) {
			return binding{}, err
		}
		dead, err := l.checkFree(ctx, uuid)
		if err == nil && dead.id != "" {
			err = l.unbind(ctx, dead)
		}
		if err != nil {
			return binding{}, err
		}
	}
}

// find returns the binding of uuid, whose lock may be gone, or errNoLock.
func (l locks) find(ctx context.Context, uuid string) (binding, error) {
	status, err := l.Mutex(bindingPrefix + uuid).Status(ctx)
	if err != nil {
		return binding{}, err
	}
	if len(status.Holders) == 0 {
		return binding{}, errNoLock
	}
	holder := status.Holders[0]
	if len(holder.Owner) <= leaseIDBytes {
		return binding{}, errors.New("another program holds the mutex that is reserved for this uuid")
	}
	return binding{uuid: uuid, id: holder.ID, lockID: holder.Owner[:leaseIDBytes], name: holder.Owner[leaseIDBytes:]}, nil
}

// checkFree returns errExists if uuid is tied to a lock that is held, and otherwise its dead binding, if it has one.
func (l locks) checkFree(ctx context.Context, uuid string) (dead binding, err error) {
	b, err := l.find(ctx, uuid)
	if errors.Is(err, errNoLock) {
		return binding{}, nil
	}
	if err != nil {
		return binding{}, err
	}
	lease, err := l.Objects(b.name).Resume(ctx, b.lockID)
	if errors.Is(err, holdfast.ErrNotHeld) {
		return b, nil
	}
	if err != nil {
		return binding{}, err
	}
	lease.Detach()
	return binding{}, errExists
}

// unbind removes a binding whose lock is gone, unless somebody else has.
func (l locks) unbind(ctx context.Context, b binding) error {
	if err := l.Mutex(bindingPrefix+b.uuid).Release(ctx, b.id); !errors.Is(err, holdfast.ErrNotHeld) {
		return err
	}
	return nil
}
