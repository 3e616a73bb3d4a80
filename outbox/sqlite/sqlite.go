// Package sqlite keeps an outbox in SQLite 3.42 or later, through the
// database/sql driver of your choice.
//
//	store := sqlite.New(db)
//	box := outbox.New(store)
//
// outbox.SQLTx lets a job join a transaction. A worker is a second writer, so open
// the file with a busy timeout, and best with a write-ahead log and immediate transactions.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/holdfast/holdfast/internal/sqldb"
	"github.com/holdfast/holdfast/internal/store"
	"github.com/holdfast/holdfast/outbox"
)

// Store is an outbox's tables in SQLite. Give it to outbox.New. Its methods are:
//
//	InTx(ctx, func(context.Context, *sql.Tx) error) error // commits, and wakes workers at that moment
//	Migrations() ([]outbox.Migration, error)
//	FenceMigration() outbox.Migration
type Store struct{ handle }

type handle = store.Handle[*sql.Tx]

// Option adjusts a Store.
type Option func(*options)

type options = store.Naming

// WithTablePrefix begins each table's name with prefix, in place of holdfast_.
func WithTablePrefix(prefix string) Option { return func(o *options) { o.Prefix = prefix } }

// New returns a store that borrows db, and never closes it. It does no I/O. A worker
// opens a connection of its own to db's file. A connection of db's that has no
// busy timeout gets one when the store uses it, as there is now a second writer.
func New(db *sql.DB, opts ...Option) *Store {
	pool := sqldb.DB{Source: patient(sqldb.Borrow(db)), Begin: begin, Spread: store.Inline}
	s := &store.Store{Dialect: dialect(), Naming: store.Naming{Prefix: store.DefaultPrefix}, Pool: pool, Reserve: reserve(db, pool)}
	for _, option := range opts {
		if option != nil {
			option(&s.Naming)
		}
	}
	if db == nil {
		s.Err = errors.New("outbox: the SQLite database is nil")
	}
	return &Store{store.NewHandle(s, store.Driver[*sql.Tx]{
		Wrap: func(tx *sql.Tx) outbox.Tx { return store.SQLTx(tx) },
		InTx: func(ctx context.Context, _ time.Duration, fn func(*sql.Tx) error) error { return pool.InTx(ctx, fn) },
	})}
}
