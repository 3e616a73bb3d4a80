// Package mysql keeps an outbox in MySQL 8.4 or later, or in MariaDB 10.11 or
// later, through go-sql-driver/mysql.
//
//	store := mysql.New(db)
//	box := outbox.New(store)
//
// outbox.SQLTx lets a job join a transaction. These servers cannot wake a worker in
// another process, which so waits for its poll unless both sides have redishint.
package mysql

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/holdfast/holdfast/internal/sqldb"
	"github.com/holdfast/holdfast/internal/store"
	"github.com/holdfast/holdfast/outbox"
)

// Store is an outbox's tables in MySQL or MariaDB. Give it to outbox.New. Its methods are:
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

// New returns a store that borrows db, and never closes or reconfigures it. It does
// no I/O. A worker keeps one of db's connections to itself while it runs.
func New(db *sql.DB, opts ...Option) *Store {
	s := &store.Store{
		Dialect:   dialect(),
		Naming:    store.Naming{Prefix: store.DefaultPrefix},
		Pool:      pool{sqldb.Borrow(db)},
		Reserve:   reserve(db),
		Impatient: func(idle time.Duration) store.DB { return pool{impatient(db, idle)} },
	}
	for _, option := range opts {
		if option != nil {
			option(&s.Naming)
		}
	}
	if db == nil {
		s.Err = errors.New("outbox: the MySQL database is nil")
	}
	return &Store{store.NewHandle(s, store.Driver[*sql.Tx]{
		Wrap: func(tx *sql.Tx) outbox.Tx { return store.SQLTx(tx) },
		InTx: func(ctx context.Context, idle time.Duration, fn func(*sql.Tx) error) error {
			return sqldb.DB{Source: impatient(db, idle), Begin: begin}.InTx(ctx, fn)
		},
	})}
}
