// Package mysql keeps an outbox in MySQL 8.4 or later, or in MariaDB 10.11 or
// later, through go-sql-driver/mysql.
package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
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
type Option func(*store.Naming)

// WithTablePrefix begins each table's name with prefix, in place of holdfast_.
func WithTablePrefix(prefix string) Option { return func(n *store.Naming) { n.Prefix = prefix } }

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
		option(&s.Naming)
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

func begin(ctx context.Context, conn *sql.Conn) (*sql.Tx, error) { return conn.BeginTx(ctx, nil) }

func reserve(db *sql.DB) func(context.Context, time.Duration) (store.DB, func(), error) {
	return func(_ context.Context, patience time.Duration) (store.DB, func(), error) {
		if db.Stats().MaxOpenConnections == 1 {
			return nil, nil, errors.New("outbox: a worker keeps one connection to itself, so SetMaxOpenConns must allow at least 2")
		}
		own := sqldb.Reserve(db,
			"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
			fmt.Sprintf("SET autocommit = 1, wait_timeout = %[1]d, net_write_timeout = %[1]d, innodb_lock_wait_timeout = %[1]d", seconds(patience)))
		return reserved{sqldb.DB{Source: own.Lend, Spread: store.InlineAll}}, own.Close, nil
	}
}

// impatient lends connections that the server closes after idle of silence. The
// setting is the session's, so it is put back before the pool has the connection again.
func impatient(db *sql.DB, idle time.Duration) sqldb.Source {
	borrow := sqldb.Borrow(db)
	if idle == 0 {
		return borrow
	}
	return func(ctx context.Context, fn func(*sql.Conn) error) error {
		return borrow(ctx, func(conn *sql.Conn) error {
			var usual int64
			if err := conn.QueryRowContext(ctx, "SELECT @@wait_timeout").Scan(&usual); err != nil {
				return err
			}
			defer func() {
				if setWaitTimeout(ctx, conn, usual) != nil {
					sqldb.Discard(conn)
				}
			}()
			if err := setWaitTimeout(ctx, conn, min(usual, seconds(idle))); err != nil {
				return err
			}
			return fn(conn)
		})
	}
}

func setWaitTimeout(ctx context.Context, conn *sql.Conn, seconds int64) error {
	_, err := conn.ExecContext(ctx, fmt.Sprint("SET wait_timeout = ", seconds))
	return err
}

func seconds(d time.Duration) int64 { return int64((d + time.Second - 1) / time.Second) }
