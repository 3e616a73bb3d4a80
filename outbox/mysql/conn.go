package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast/holdfast/internal/sqldb"
	"github.com/holdfast/holdfast/internal/store"
)

// pool is the application's connections, which may have autocommit switched off.
type pool struct{ source sqldb.Source }

func (p pool) Run(ctx context.Context, fn func(store.Pipe) error) error {
	return transact(ctx, p.source, fn)
}

func (p pool) Transact(ctx context.Context, fn func(store.Pipe) error) error {
	return transact(ctx, p.source, fn, "SET TRANSACTION ISOLATION LEVEL READ COMMITTED", "START TRANSACTION")
}

// reserved is a worker's connection, whose session has the right settings.
type reserved struct{ sqldb.DB }

func (r reserved) Transact(ctx context.Context, fn func(store.Pipe) error) error {
	return transact(ctx, r.Source, fn, "START TRANSACTION")
}

// transact does without a sql.Tx, whose Commit and Rollback heed no context in this
// driver, and so would wait for as long as a connection is silent.
func transact(ctx context.Context, source sqldb.Source, fn func(store.Pipe) error, opening ...string) error {
	return source(ctx, func(conn *sql.Conn) error {
		committed := false
		defer func() {
			if committed {
				return
			}
			if _, err := conn.ExecContext(ctx, "ROLLBACK"); err != nil {
				sqldb.Discard(conn)
			}
		}()
		pipe := store.NewSQLPipe(ctx, conn, store.InlineAll)
		for _, statement := range opening {
			pipe.Send(store.Statement{SQL: statement})
		}
		if err := cmp.Or(fn(pipe), pipe.Flush()); err != nil {
			return err
		}
		_, err := conn.ExecContext(ctx, "COMMIT")
		committed = err == nil
		return err
	})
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
