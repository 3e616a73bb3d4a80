// Package sqldb is the store's connections on database/sql, which MySQL and SQLite share.
package sqldb

import (
	"context"
	"database/sql"
	"database/sql/driver"

	"github.com/holdfast/holdfast/internal/store"
)

// Source lends a connection to fn.
type Source func(ctx context.Context, fn func(*sql.Conn) error) error

// Borrow returns the Source that takes a connection from the pool for each call.
func Borrow(pool *sql.DB) Source {
	return func(ctx context.Context, fn func(*sql.Conn) error) error {
		conn, err := pool.Conn(ctx)
		if err != nil {
			return err
		}
		defer conn.Close()
		return fn(conn)
	}
}

// DB implements store.DB.
type DB struct {
	Source Source
	Begin  func(context.Context, *sql.Conn) (*sql.Tx, error)
	Spread func(store.Statement) store.Statement
}

// Run implements store.DB.
func (db DB) Run(ctx context.Context, fn func(store.Pipe) error) error {
	return db.Source(ctx, func(conn *sql.Conn) error { return db.through(ctx, conn, fn) })
}

// Transact implements store.DB.
func (db DB) Transact(ctx context.Context, fn func(store.Pipe) error) error {
	return db.InTx(ctx, func(tx *sql.Tx) error { return db.through(ctx, tx, fn) })
}

// InTx commits if fn returns nil, and rolls back if it fails or panics.
func (db DB) InTx(ctx context.Context, fn func(*sql.Tx) error) error {
	return db.Source(ctx, func(conn *sql.Conn) error {
		tx, err := db.Begin(ctx, conn)
		if err != nil {
			return err
		}
		defer tx.Rollback() //nolint:errcheck // the first error says more
		if err := fn(tx); err != nil {
			return err
		}
		return tx.Commit()
	})
}

func (db DB) through(ctx context.Context, to store.Executor, fn func(store.Pipe) error) error {
	pipe := store.NewSQLPipe(ctx, to, db.Spread)
	if err := fn(pipe); err != nil {
		return err
	}
	return pipe.Flush()
}

// Discard closes a connection, where Close would hand it back to the pool.
func Discard(conn *sql.Conn) {
	_ = conn.Raw(func(any) error { return driver.ErrBadConn })
}
