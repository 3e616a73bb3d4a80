package store

import (
	"context"
	"errors"
	"time"
)

// Handle is what the public stores have in common. T is their driver's transaction.
type Handle[T any] struct {
	store  *Store
	driver Driver[T]
}

// Driver runs the application's transactions.
type Driver[T any] struct {
	// InTx commits if fn returns nil. With idle above 0, it has the server end a
	// transaction that is silent for so long, if that cannot be asked from within.
	InTx func(ctx context.Context, idle time.Duration, fn func(T) error) error
	Wrap func(T) Tx
}

// NewHandle returns a Handle.
func NewHandle[T any](s *Store, driver Driver[T]) Handle[T] { return Handle[T]{s, driver} }

// InTx runs fn in a transaction, which it commits if fn returns nil and rolls back
// otherwise. Workers hear at the moment of the commit of the jobs that fn enqueued
// with the context it was given.
func (h Handle[T]) InTx(ctx context.Context, fn func(context.Context, T) error) error {
	return h.inTx(ctx, 0, fn)
}

func (h Handle[T]) inTx(ctx context.Context, idle time.Duration, fn func(context.Context, T) error) error {
	if err := h.store.Check(); err != nil {
		return err
	}
	return Committing(ctx, func(ctx context.Context) error {
		return h.driver.InTx(ctx, idle, func(tx T) error { return fn(ctx, tx) })
	})
}

// Migrations returns the outbox's schema for a migration tool, with this store's
// table names in it. It is the SQL that Migrate runs.
func (h Handle[T]) Migrations() ([]Migration, error) { return h.store.renamed() }

// FenceMigration returns the SQL for the one table that bridge.Fence needs.
func (h Handle[T]) FenceMigration() Migration { return h.store.Fence }

func (h Handle[T]) unwrap() *Store { return h.store }

func (h Handle[T]) handle() Handle[T] { return h } //nolint:unused // through HolderOf

// Holder is a public store.
type Holder interface{ unwrap() *Store }

// HolderOf is a public store whose transactions have the type T.
type HolderOf[T any] interface{ handle() Handle[T] }

// Of returns the Store inside a public one, or one that fails its Check.
func Of(h Holder) *Store {
	if h == nil {
		return &Store{Naming: Naming{Prefix: DefaultPrefix}, Err: errors.New("outbox: the store is nil")}
	}
	return h.unwrap()
}

// InWatchedTx is InTx with Driver.InTx's idle time. It also gives fn the transaction as a Tx.
func InWatchedTx[T any](ctx context.Context, holder HolderOf[T], idle time.Duration, fn func(context.Context, T, Tx) error) error {
	h := holder.handle()
	return h.inTx(ctx, idle, func(ctx context.Context, tx T) error { return fn(ctx, tx, h.driver.Wrap(tx)) })
}
