// Package postgres keeps an outbox in PostgreSQL 15 or later, through pgx.
//
//	store := postgres.New(pool)
//	box := outbox.New(store)
//
// [Tx] lets a job join a pgx transaction, and outbox.SQLTx one of database/sql. Workers in
// other processes are woken by NOTIFY, which is never part of your transaction. Behind a
// pooler such as PgBouncer, see [NewHints].
package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/holdfast/holdfast/internal/store"
	"github.com/holdfast/holdfast/outbox"
)

// Store is an outbox's tables in PostgreSQL. Give it to outbox.New. Its methods are:
//
//	InTx(ctx, func(context.Context, pgx.Tx) error) error // commits, and wakes workers at that moment
//	Migrations() ([]outbox.Migration, error)
//	FenceMigration() outbox.Migration
type Store struct{ handle }

type handle = store.Handle[pgx.Tx]

// Option adjusts a Store.
type Option func(*options)

type options struct {
	schema, prefix string
	silent         bool
}

// WithSchema puts the tables in a schema, which Migrate creates if need be.
// By default they are wherever the search path leads.
func WithSchema(name string) Option { return func(o *options) { o.schema = name } }

// WithTablePrefix begins each table's name with prefix, in place of holdfast_.
func WithTablePrefix(prefix string) Option { return func(o *options) { o.prefix = prefix } }

// WithoutNotify leaves waking workers in other processes to outbox.WithHints and the poll.
func WithoutNotify() Option { return func(o *options) { o.silent = true } }

// New returns a store that borrows pool, and never closes or reconfigures it. It
// does no I/O. A worker opens up to four connections of its own with the pool's settings.
func New(pool *pgxpool.Pool, opts ...Option) *Store {
	o := options{prefix: store.DefaultPrefix}
	for _, option := range opts {
		if option != nil {
			option(&o)
		}
	}
	s := &store.Store{Dialect: dialect(o.schema), Naming: store.Naming{Prefix: o.prefix}, Pool: db{pool, byIndexOnly.forTransaction()}, Reserve: reserve(pool)}
	s.Impatient = func(idle time.Duration) store.DB { return db{pool, impatient(idle).forTransaction()} }
	if o.schema != "" {
		s.Schema = pgx.Identifier{o.schema}.Sanitize()
	}
	if !o.silent {
		s.Hints = NewHints(pool)
	}
	switch {
	case pool == nil:
		s.Err = errors.New("outbox: the PostgreSQL pool is nil")
	case len(o.schema) > 63 || strings.ContainsRune(o.schema, 0):
		s.Err = fmt.Errorf("outbox: the schema %.64q must have at most 63 bytes, and no NUL", o.schema)
	}
	return &Store{store.NewHandle(s, store.Driver[pgx.Tx]{Wrap: Tx, InTx: inTx(s, pool)})}
}

// Tx makes a pgx transaction one that Enqueue and bridge.Fence take.
func Tx(tx pgx.Tx) outbox.Tx {
	if tx == nil {
		return store.BadTx(errors.New("outbox: the pgx transaction is nil"))
	}
	return store.PgxTx(func(ctx context.Context) store.Pipe { return &pipe{ctx: ctx, to: tx} })
}
