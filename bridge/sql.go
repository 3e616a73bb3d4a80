package bridge

import (
	"context"
	"errors"
	"time"

	"github.com/holdfast/holdfast/internal/store"
	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/waitqueue"
)

const insert = "INSERT INTO holdfast_fences (prefix, name, token) "

// raise locks each fence's row for the rest of tx, raises its token to the fence's, and returns those.
func raise(ctx context.Context, tx outbox.Tx, fences []waitqueue.Fence, idle time.Duration) ([]int64, error) {
	if store.IsNone(tx) {
		return nil, errors.New("holdfast: a fence guards a transaction, and outbox.NoTx is none")
	}
	pipe, err := store.Open(ctx, tx, func(s store.Statement) store.Statement { return s })
	if err != nil {
		return nil, err
	}
	family, err := familyOf(tx, pipe)
	if err != nil {
		return nil, err
	}

	if family == store.Postgres {
		pipe.Send(store.Statement{Args: []any{(idle + time.Millisecond - 1).Milliseconds()}, SQL: `
			SELECT set_config('idle_in_transaction_session_timeout', $1::bigint::text, true)
			WHERE $1::bigint > 0 AND extract(epoch FROM current_setting('idle_in_transaction_session_timeout')::interval) * 1000 NOT BETWEEN 1 AND $1::bigint`})
	}
	highest := make([]int64, len(fences))
	for i, f := range fences {
		upsert(pipe, family, f, &highest[i])
	}
	return highest, pipe.Flush()
}

func upsert(pipe store.Pipe, family store.Family, f waitqueue.Fence, highest *int64) {
	args := []any{[]byte(f.Prefix), []byte(f.Key), f.Token}
	read := func(row store.Row) error { return row.Scan(highest) }
	switch family {
	case store.Postgres:
		pipe.Send(store.Statement{Args: args, Each: read, SQL: insert + `VALUES ($1, $2, $3)
			ON CONFLICT (prefix, name) DO UPDATE SET token = greatest(holdfast_fences.token, excluded.token) RETURNING token`})
	case store.MySQL:
		pipe.Send(store.Statement{Args: args, SQL: insert + "VALUES (?, ?, ?) ON DUPLICATE KEY UPDATE token = GREATEST(token, VALUES(token))"})
		pipe.Send(store.Statement{Args: args[:2], Each: read, SQL: "SELECT token FROM holdfast_fences WHERE prefix = ? AND name = ? FOR UPDATE"})
	case store.SQLite:
		pipe.Send(store.Statement{Args: args, Each: read, SQL: insert + `VALUES (?, ?, ?)
			ON CONFLICT DO UPDATE SET token = max(token, excluded.token) RETURNING token`})
	}
}

// familyOf asks a transaction of database/sql, which does not tell otherwise. The query
// reads no table, so it starts no snapshot in MySQL and takes no lock in SQLite.
func familyOf(tx outbox.Tx, pipe store.Pipe) (store.Family, error) {
	if store.IsPgx(tx) {
		return store.Postgres, nil
	}
	// Only MySQL divides to a fraction, and only PostgreSQL has a type for truth.
	var answer string
	pipe.Send(store.Statement{SQL: "SELECT 1 / 2 > 0", Each: func(row store.Row) error { return row.Scan(&answer) }})
	switch err := pipe.Flush(); answer {
	case "1":
		return store.MySQL, err
	case "0":
		return store.SQLite, err
	default:
		return store.Postgres, err
	}
}
