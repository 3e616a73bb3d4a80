package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/holdfast/holdfast/outbox"
)

// quiet is how long the listener waits for a notification before it checks its
// connection, and then for the answer.
const quiet = 3 * time.Second

// NewHints returns wake-ups by NOTIFY and LISTEN. A Store has them by default. Where
// its pool leads to a pooler such as PgBouncer, through which nothing can listen,
// give outbox.WithHints these on a pool that leads straight to the server.
func NewHints(pool *pgxpool.Pool) outbox.Hints { return hints{pool} }

type hints struct{ pool *pgxpool.Pool }

func (h hints) Send(ctx context.Context, topic, message string) error {
	_, err := h.pool.Exec(ctx, "SELECT pg_notify($1, $2)", topic, message)
	return err
}

func (h hints) Listen(ctx context.Context, topic string, heard func(string)) error {
	// A pool, so that the application's hooks supply credentials and set the connection up.
	config := ownConfig(h.pool)
	config.ConnConfig.OnNotification = nil
	own, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return err
	}
	defer own.Close()
	starting, cancel := context.WithTimeout(ctx, 3*quiet)
	defer cancel()
	return own.AcquireFunc(starting, func(conn *pgxpool.Conn) error {
		if err := subscribe(starting, conn.Conn(), topic); err != nil {
			return err
		}
		heard("")
		for {
			if err := hear(ctx, conn.Conn(), heard); err != nil {
				return err
			}
		}
	})
}

// subscribe refuses a pooler, which would pass the notifications on to clients that never read them.
func subscribe(ctx context.Context, conn *pgx.Conn, topic string) error {
	if direct, err := isDirect(ctx, conn); err != nil {
		return err
	} else if !direct {
		return fmt.Errorf("%w: cannot listen through a connection pooler; see postgres.NewHints", errors.ErrUnsupported)
	}
	_, err := conn.Exec(ctx, "LISTEN "+pgx.Identifier{topic}.Sanitize())
	return err
}

func hear(ctx context.Context, conn *pgx.Conn, heard func(string)) error {
	waiting, cancel := context.WithTimeout(ctx, quiet)
	defer cancel()
	notification, err := conn.WaitForNotification(waiting)
	if err == nil {
		heard(notification.Payload)
	}
	if err == nil || waiting.Err() == nil {
		return err
	}
	pinging, cancel := context.WithTimeout(ctx, quiet)
	defer cancel()
	return conn.Ping(pinging)
}
