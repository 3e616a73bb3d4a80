package mysql

import (
	"cmp"
	"context"
	"database/sql"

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
