package postgres

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/holdfast/holdfast/internal/store"
)

// reserve opens a small pool with the settings of the given one.
func reserve(pool *pgxpool.Pool) func(context.Context, time.Duration) (store.DB, func(), error) {
	return func(ctx context.Context, patience time.Duration) (store.DB, func(), error) {
		config, settings := ownConfig(pool), workerTuning(patience)
		config.MaxConns = 3 // for claims, results and the heartbeat
		tuneSessions(config, settings)
		own, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
		if err != nil {
			return nil, nil, err
		}
		return db{own, settings.forTransaction()}, own.Close, nil
	}
}

// ownConfig returns the pool's settings for a pool of our own, in which a connection that has gone silent
// soon makes way. pgx would wait two minutes for one to open, and 15 s for the server to close one.
func ownConfig(pool *pgxpool.Pool) *pgxpool.Config {
	config := pool.Config()
	config.MinConns, config.MinIdleConns = 0, 0
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, 10*time.Second)
	theirs := config.BeforeClose
	config.BeforeClose = func(conn *pgx.Conn) {
		if theirs != nil {
			theirs(conn)
		}
		if conn.IsClosed() {
			_ = conn.PgConn().Conn().Close()
		}
	}
	return config
}

// db implements store.DB.
type db struct {
	pool   *pgxpool.Pool
	tuning string
}

func (d db) Run(ctx context.Context, fn func(store.Pipe) error) error {
	p := &pipe{ctx: ctx, to: d.pool, tuning: d.tuning}
	if err := fn(p); err != nil {
		return err
	}
	return p.Flush()
}

// Transact sends BEGIN with the first statements and COMMIT with the last.
func (d db) Transact(ctx context.Context, fn func(store.Pipe) error) error {
	return d.pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		p := &pipe{ctx: ctx, to: conn}
		p.Send(store.Statement{SQL: "BEGIN ISOLATION LEVEL READ COMMITTED"})
		if !isTuned(conn.Conn()) {
			p.Send(store.Statement{SQL: d.tuning})
		}
		err := fn(p)
		if err == nil {
			p.Send(store.Statement{SQL: "COMMIT"})
			err = p.Flush()
		}
		if err != nil {
			_, _ = conn.Exec(ctx, "ROLLBACK") // if that fails too, the pool drops the connection
		}
		return err
	})
}

// pipe implements store.Pipe, with a round trip for each flush.
type pipe struct {
	ctx context.Context
	to  interface {
		SendBatch(context.Context, *pgx.Batch) pgx.BatchResults
	}
	tuning string // precedes each statement that asks for it
	batch  pgx.Batch
	err    error
}

func (p *pipe) Send(s store.Statement) {
	if p.tuning != "" && strings.HasPrefix(s.SQL, byIndex) {
		p.batch.Queue(p.tuning)
	}
	switch queued := p.batch.Queue(s.SQL, s.Args...); {
	case s.Each != nil:
		queued.Query(func(rows pgx.Rows) error {
			for rows.Next() {
				if err := s.Each(rows); err != nil {
					return err
				}
			}
			return rows.Err()
		})
	case s.Done != nil:
		queued.Exec(func(tag pgconn.CommandTag) error {
			s.Done(store.Summary{Affected: tag.RowsAffected()})
			return nil
		})
	}
}

func (p *pipe) Flush() error {
	if p.err == nil && p.batch.Len() > 0 {
		p.err = p.to.SendBatch(p.ctx, &p.batch).Close()
	}
	p.batch = pgx.Batch{}
	return p.err
}
