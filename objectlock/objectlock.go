// Package objectlock locks business objects, such as a product that somebody is
// editing. Get a [Table] from holdfast.Factory.Objects:
//
//	lease, err := f.Objects("product").TryLock(ctx, objectlock.Exclusive, []string{"Computer", "EU"},
//		holdfast.WithOwner("editor-1/tab-7"), holdfast.WithFixedTTL(15*time.Minute))
//
// A later request, in any process, can refresh, resume or release that lock by the lease's ID.
//
// A lock has a name, an argument (the object's key fields), a mode and an owner. Two
// locks overlap if their names and numbers of fields are equal, and each field is equal
// or Any on either side. Overlapping locks are granted as follows:
//
//	Held ↓, asked →   Shared       Exclusive    ExclusiveOnce   Optimistic
//	Shared            anyone       same owner   no              anyone
//	Exclusive         same owner   same owner   no              same owner
//	ExclusiveOnce     no           no           no              no
//	Optimistic        anyone       same owner   no              anyone
//
// Only an owner given to the call itself, with holdfast.WithOwner, counts as the same.
// Otherwise each call is its own owner.
package objectlock

import (
	"context"
	"iter"
	"time"

	"github.com/holdfast/holdfast/waitqueue"
)

// Mode says who else may lock an object. Its text is the letter S, E, X or O.
type Mode = waitqueue.Mode

const (
	// Shared is for reading.
	Shared = waitqueue.Shared
	// Exclusive is for writing. Its owner may lock again, and releases each lock on its own.
	Exclusive = waitqueue.Exclusive
	// ExclusiveOnce excludes its own owner too.
	ExclusiveOnce = waitqueue.ExclusiveOnce
	// Optimistic is shared until one of its holders promotes it.
	Optimistic = waitqueue.Optimistic
)

// Any is the field that overlaps every other.
const Any = waitqueue.Any

// ErrSuperseded means that an Optimistic lock has ended because another owner promoted
// one that overlaps it. It comes with ErrLost to its holder, and with ErrNotHeld by id.
var ErrSuperseded = waitqueue.ErrSuperseded

// Lock describes a lock in a listing: its ID, Name, Argument, Mode, Owner, Note, Token and TimeLeft.
type Lock = waitqueue.ObjectLock

// Filter selects locks for holdfast.Factory.ListObjects. An empty field selects all.
type Filter struct{ Name, Owner string }

// WithNote attaches up to 1,024 bytes to an object lock, which listings return. Other locks ignore it.
func WithNote(note string) waitqueue.Option { return waitqueue.WithNote(note) }

// Table is a handle on the object locks of one name. It holds no state and is safe to share.
// A bad name or option fails its calls.
type Table struct{ queue waitqueue.Queue }

// New is what holdfast.Factory.Objects calls.
func New(engine *waitqueue.Engine, name string, options ...waitqueue.Option) *Table {
	return &Table{queue: engine.Queue(waitqueue.Object, name, 1, options)}
}

// Name returns the table's name.
func (t *Table) Name() string { return t.queue.Name() }

// Lock waits until no holder and no earlier waiter is in the way, through an outage of Redis
// too. If the wait ends first, the error matches the context's and carries a *BusyError.
func (t *Table) Lock(ctx context.Context, mode Mode, argument []string, options ...waitqueue.Option) (*waitqueue.Lease, error) {
	return t.Object(argument...).queue.Access(ctx, mode, true, options)
}

// TryLock is Lock if that needs no wait, and otherwise returns a *BusyError with the owner in the way.
func (t *Table) TryLock(ctx context.Context, mode Mode, argument []string, options ...waitqueue.Option) (*waitqueue.Lease, error) {
	return t.Object(argument...).queue.Access(ctx, mode, false, options)
}

// Do locks, runs fn and releases, as a mutex's Do does.
func (t *Table) Do(ctx context.Context, mode Mode, argument []string, fn func(context.Context) error, options ...waitqueue.Option) error {
	return t.Object(argument...).queue.DoAccess(ctx, mode, fn, options)
}

// Release ends the lock with the given id, from any process, and tells its holder.
// Like each call by id, it returns ErrNotHeld if there is no such lock.
func (t *Table) Release(ctx context.Context, id string) error {
	_, err := t.queue.Release(ctx, id)
	return err
}

// Extend adds d to the time left of the lock with the given id.
func (t *Table) Extend(ctx context.Context, id string, d time.Duration) error {
	return t.queue.Extend(ctx, id, d)
}

// Refresh sets the time left of the lock with the given id to d. A lock that is being renewed
// gets its TTL back. If d is shorter, the next holder may start before this one has heard.
func (t *Table) Refresh(ctx context.Context, id string, d time.Duration) error {
	return t.queue.Refresh(ctx, id, d)
}

// Resume returns a lease for the lock with the given id, to fence a save with. The lease
// renews nothing and ends with the lock. Releasing it releases the lock; Detach does not.
func (t *Table) Resume(ctx context.Context, id string) (*waitqueue.Lease, error) {
	return t.queue.Resume(ctx, id)
}

// Promote turns the Optimistic lock with the given id into an Exclusive one, with the same id
// and time left and a new token, and resumes it. It ends other owners' overlapping Optimistic locks.
//
// It returns a *BusyError while another owner holds an overlapping Shared lock, and
// ErrSuperseded if another owner has promoted first.
func (t *Table) Promote(ctx context.Context, id string) (*waitqueue.Lease, error) {
	return t.queue.Promote(ctx, id)
}

// Object returns a handle on the locks that overlap an argument.
func (t *Table) Object(argument ...string) *Object { return &Object{queue: t.queue.Object(argument)} }

// Object is a handle on the locks that overlap one argument. It holds no state and is safe to share.
type Object struct{ queue waitqueue.Queue }

// Status returns the overlapping holders and waiters, each with its Mode and Argument.
// Available is 1 if there is no holder. It is one snapshot unless it has to read over about 250 locks.
func (o *Object) Status(ctx context.Context) (waitqueue.Status, error) { return o.queue.Status(ctx) }

// WatchStatus yields the status now and after each change, as a mutex's does.
func (o *Object) WatchStatus(ctx context.Context) iter.Seq2[waitqueue.Status, error] {
	return o.queue.WatchStatus(ctx)
}

// Observe returns once no lock overlaps the object, or at the next release of one. It takes nothing.
func (o *Object) Observe(ctx context.Context, options ...waitqueue.Option) error {
	return o.queue.Observe(ctx, options)
}

// Reset ends every overlapping lock, tells the holders and serves the queue.
func (o *Object) Reset(ctx context.Context) error { return o.queue.Reset(ctx) }
