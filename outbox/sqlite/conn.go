package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/holdfast/holdfast/internal/sqldb"
	"github.com/holdfast/holdfast/internal/store"
)

// begin takes the write lock at once. A transaction that reads first cannot wait for it later.
func begin(ctx context.Context, conn *sql.Conn) (*sql.Tx, error) {
	tx, err := conn.BeginTx(ctx, nil)
	if err != nil {
		return nil, err
	}
	if _, err := tx.ExecContext(ctx, "ROLLBACK; BEGIN IMMEDIATE"); err != nil {
		_, _ = tx.ExecContext(ctx, "BEGIN") // so that there is something to roll back
		_ = tx.Rollback()
		return nil, err
	}
	return tx, nil
}

const waitForWriters = "PRAGMA busy_timeout = 10000"

// adopt has a connection wait for another writer, where by default it would fail.
func adopt(pipe store.Pipe) {
	var timeout int
	pipe.Send(store.Statement{SQL: "PRAGMA busy_timeout", Each: func(row store.Row) error { return row.Scan(&timeout) }})
	if pipe.Flush() == nil && timeout == 0 {
		pipe.Send(store.Statement{SQL: waitForWriters})
	}
}

// patient lends connections that it has adopted.
func patient(source sqldb.Source) sqldb.Source {
	return func(ctx context.Context, fn func(*sql.Conn) error) error {
		return source(ctx, func(conn *sql.Conn) error {
			pipe := store.NewSQLPipe(ctx, conn, store.Inline)
			if adopt(pipe); pipe.Flush() != nil {
				return pipe.Flush()
			}
			return fn(conn)
		})
	}
}

// polite rests for a quarter of the time that it works. Writers that wait for SQLite
// only try now and then, so a worker with a backlog would otherwise shut them out.
// The source must lend to one caller at a time.
func polite(source sqldb.Source) sqldb.Source {
	var owed time.Duration
	var last time.Time
	return func(ctx context.Context, fn func(*sql.Conn) error) error {
		return source(ctx, func(conn *sql.Conn) error {
			if owed = max(0, owed-time.Since(last)); owed > 2*time.Millisecond {
				time.Sleep(min(owed, 100*time.Millisecond))
				owed = 0
			}
			began := time.Now()
			err := fn(conn)
			last = time.Now()
			owed += last.Sub(began) / 4
			return err
		})
	}
}

// reserve opens db's file again. A database in memory has none, and only its pool can reach it.
func reserve(db *sql.DB, pool sqldb.DB) func(context.Context, time.Duration) (store.DB, func(), error) {
	return func(ctx context.Context, _ time.Duration) (store.DB, func(), error) {
		var file string
		err := pool.Source(ctx, func(conn *sql.Conn) error {
			return conn.QueryRowContext(ctx, "SELECT file FROM pragma_database_list WHERE name = 'main'").Scan(&file)
		})
		if err != nil || file == "" {
			return pool, func() {}, err
		}
		path := "/" + strings.TrimPrefix(filepath.ToSlash(file), "/")
		own := sql.OpenDB(connector{db.Driver(), (&url.URL{Scheme: "file", Path: path}).String()})
		conn := sqldb.Reserve(own, waitForWriters, "PRAGMA synchronous = FULL")
		return sqldb.DB{Source: polite(conn.Lend), Begin: begin, Spread: store.Inline}, func() { conn.Close(); _ = own.Close() }, nil
	}
}

type connector struct {
	driver driver.Driver
	name   string
}

func (c connector) Connect(context.Context) (driver.Conn, error) { return c.driver.Open(c.name) }

func (c connector) Driver() driver.Driver { return c.driver }
