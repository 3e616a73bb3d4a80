package bridge

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast/holdfast/internal/store"
	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/waitqueue"
)

// ErrStale means that a later holder of the lock has passed the fence. Roll back.
var ErrStale = errors.New("holdfast: the lease is stale")

// Option adjusts a fence.
type Option func(*settings)

type settings struct{ idle time.Duration }

// WithIdleTimeout sets how long the transaction may be silent before the database ends it,
// so that a holder that has stopped cannot block the next. The default is the lease's
// TTL, but at least 5 s. Zero sets none. A shorter setting of the server's stays.
func WithIdleTimeout(d time.Duration) Option { return func(s *settings) { s.idle = d } }

// Migrate creates the fence's one table, holdfast_fences, unless it exists.
func Migrate(ctx context.Context, s outbox.Store) error {
	inner := store.Of(s)
	if err := inner.Check(); err != nil {
		return err
	}
	return inner.MigrateFence(ctx)
}

// Store is a postgres, mysql or sqlite store, whose transactions have the type T.
type Store[T any] = store.HolderOf[T]

// InTx begins a transaction, fences it with lease, runs fn and commits. It rolls back
// if the lease is stale or fn fails. As with the store's own InTx, workers hear at once
// of the jobs that fn enqueued.
func InTx[T any](ctx context.Context, s Store[T], lease *waitqueue.Lease, fn func(context.Context, T) error, options ...Option) error {
	f, err := newFence(lease, options)
	if err != nil {
		return err
	}
	return store.InWatchedTx(ctx, s, f.idle, func(ctx context.Context, native T, tx outbox.Tx) error {
		if err := f.pass(ctx, tx); err != nil {
			return err
		}
		return fn(ctx, native)
	})
}

// Fence returns ErrStale if a later holder of lease's lock has passed the fence. Otherwise
// no later holder passes it until tx ends. So tx never commits after a successor's.
//
// It must be the first statement in tx, or tx may have read what a predecessor then changed.
// On MySQL and MariaDB only InTx can set the idle timeout.
func Fence(ctx context.Context, tx outbox.Tx, lease *waitqueue.Lease, options ...Option) error {
	f, err := newFence(lease, options)
	if err != nil {
		return err
	}
	return f.pass(ctx, tx)
}

// fence is a lease that has been found fit to fence with.
type fence struct {
	settings
	lock string
	rows []waitqueue.Fence
}

func newFence(lease *waitqueue.Lease, options []Option) (f fence, err error) {
	const longest = 24 * 24 * time.Hour // that PostgreSQL takes
	if lease == nil {
		return f, errors.New("holdfast: the lease to fence with is nil")
	}
	if f.rows, err = lease.Fences(); err != nil {
		return f, err
	}
	f.lock, f.idle = lease.Name(), max(lease.TTL(), 5*time.Second)
	for _, option := range options {
		if option != nil {
			option(&f.settings)
		}
	}
	if f.idle < 0 {
		return f, fmt.Errorf("holdfast: the idle timeout of %v is negative", f.idle)
	}
	f.idle = min(f.idle, longest)
	return f, nil
}

func (f fence) pass(ctx context.Context, tx outbox.Tx) error {
	highest, err := raise(ctx, tx, f.rows, f.idle)
	if err != nil {
		return store.Explain(err, "call bridge.Migrate, or apply the store's FenceMigration with your own tool")
	}
	for i, row := range f.rows {
		if highest[i] == row.Token {
			continue
		}
		name := f.lock
		if len(f.rows) > 1 { // LockAll's, whose keys are its names
			name = row.Key
		}
		return fmt.Errorf("%w: its token for %q is %d, and the database has seen %d", ErrStale, name, row.Token, highest[i])
	}
	return nil
}
