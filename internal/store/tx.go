package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// Executor is what database/sql's transactions and their wrappers have in common.
type Executor interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// Tx is a transaction of the application's. Make one with outbox.SQLTx or
// postgres.Tx, or use outbox.NoTx.
type Tx struct {
	sql  Executor
	pgx  func(context.Context) Pipe
	none bool
	err  error
}

// NoTx returns the Tx that stands for a transaction of the outbox's own.
func NoTx() Tx { return Tx{none: true} }

// SQLTx returns the Tx for a transaction of database/sql.
func SQLTx(tx Executor) Tx { return Tx{sql: tx} }

// PgxTx returns the Tx for a transaction of pgx.
func PgxTx(pipe func(context.Context) Pipe) Tx { return Tx{pgx: pipe} }

// BadTx returns a Tx that fails every call that it is given to.
func BadTx(err error) Tx { return Tx{err: err} }

// IsNone reports whether tx came from NoTx.
func IsNone(tx Tx) bool { return tx.none }

// IsPgx reports whether tx came from PgxTx.
func IsPgx(tx Tx) bool { return tx.pgx != nil }

// Open returns a pipe into the application's transaction.
func Open(ctx context.Context, tx Tx, spread func(Statement) Statement) (Pipe, error) {
	switch {
	case tx.err != nil:
		return nil, tx.err
	case tx.pgx != nil:
		return tx.pgx(ctx), nil
	case tx.sql != nil:
		return NewSQLPipe(ctx, tx.sql, spread), nil
	}
	return nil, errors.New("outbox: there is no transaction; make one with outbox.SQLTx or postgres.Tx")
}

func (s *Store) open(ctx context.Context, tx Tx) (*Conn, error) {
	if IsPgx(tx) && s.Family != Postgres {
		return nil, fmt.Errorf("outbox: a pgx transaction cannot reach a %s store; use outbox.SQLTx", s.Family)
	}
	pipe, err := Open(ctx, tx, s.Spread)
	return &Conn{pipe, s}, err
}
