package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/holdfast/holdfast/internal/store"
)

// inTx returns the store's InTx.
func inTx(s *store.Store, pool *pgxpool.Pool) func(context.Context, time.Duration, func(pgx.Tx) error) error {
	// A tracer would take the way in which commitAndNotify closes a transaction for a failure.
	traced := pool != nil && pool.Config().ConnConfig.Tracer != nil
	return func(ctx context.Context, _ time.Duration, fn func(pgx.Tx) error) error {
		return pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
			tx, err := conn.Begin(ctx)
			if err != nil {
				return err
			}
			defer tx.Rollback(ctx) //nolint:errcheck // the first error says more
			if err := fn(tx); err != nil {
				return err
			}
			if sound := conn.Conn().PgConn().TxStatus() == 'T'; sound && !traced {
				if rider := s.Rider(ctx); rider != nil {
					return commitAndNotify(ctx, tx, rider)
				}
			}
			return tx.Commit(ctx)
		})
	}
}

// commitAndNotify takes one round trip for both. The NOTIFY is a transaction of its own, so no commit
// queues up for it, and the server skips it if the commit fails. Its own failure is not the caller's.
func commitAndNotify(ctx context.Context, tx pgx.Tx, rider *store.Rider) error {
	conn := tx.Conn().PgConn()
	message, err := conn.EscapeString(rider.Message)
	if err != nil { // the connection has unusual settings
		return tx.Commit(ctx)
	}
	// A prepared statement could fail before the commit. The commit's answer comes only after the
	// NOTIFY, so that must not wait for the lock that any other notifying transaction may hold.
	const both = "COMMIT; SET LOCAL lock_timeout = 1; NOTIFY %s, '%s'"
	results, err := conn.Exec(ctx, fmt.Sprintf(both, pgx.Identifier{rider.Topic}.Sanitize(), message)).ReadAll()
	switch {
	case len(results) == 0 || results[0].Err != nil:
		return err
	case results[0].CommandTag.String() == "ROLLBACK":
		return pgx.ErrTxCommitRollback
	case err == nil:
		rider.Sent()
	}
	// With a context that has ended this sends nothing, and only closes tx to further use.
	ended, end := context.WithCancel(ctx)
	end()
	_ = tx.Commit(ended)
	return nil
}
