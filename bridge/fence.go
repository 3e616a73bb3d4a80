// Package bridge joins the locks to SQL. Its fence keeps the writes of a holder that
// has lost its lease from committing, and its locks are for jobs to hold.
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

type settings struct {
	name   string
	fences []waitqueue.Fence
	idle   time.Duration
}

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
	given, err := check(lease, options)
	if err != nil {
		return err
	}
	return store.InWatchedTx(ctx, s, given.idle, func(ctx context.Context, native T, tx outbox.Tx) error {
		if err := fence(ctx, tx, given); err != nil {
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
	given, err := check(lease, options)
	if err != nil {
		return err
	}
	return fence(ctx, tx, given)
}

func check(lease *waitqueue.Lease, options []Option) (s settings, err error) {
	const longest = 24 * 24 * time.Hour // that PostgreSQL takes
	if lease == nil {
		return s, errors.New("holdfast: the lease to fence with is nil")
	}
	if s.fences, err = lease.Fences(); err != nil {
		return s, err
	}
	s.name, s.idle = lease.Name(), max(lease.TTL(), 5*time.Second)
	for _, option := range options {
		if option != nil {
			option(&s)
		}
	}
	if s.idle < 0 {
		return s, fmt.Errorf("holdfast: the idle timeout of %v is negative", s.idle)
	}
	s.idle = min(s.idle, longest)
	return s, nil
}

func fence(ctx context.Context, tx outbox.Tx, s settings) error {
	highest, err := raise(ctx, tx, s.fences, s.idle)
	if err != nil {
		return store.Explain(err, "call bridge.Migrate, or apply the store's FenceMigration with your own tool")
	}
	for i, f := range s.fences {
		if len(s.fences) > 1 {
			s.name = f.Key
		}
		if highest[i] != f.Token {
			return fmt.Errorf("%w: its token for %q is %d, and the database has seen %d", ErrStale, s.name, f.Token, highest[i])
		}
	}
	return nil
}
