package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/tracelog"

	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/outbox/postgres"
)

// idle counts the statements per second of a worker with so many names, each with a schedule if asked, and no jobs.
func idle(names int, scheduled bool) measure {
	return func(ctx context.Context, a *arena) (float64, error) {
		var statements atomic.Int64
		config := a.Pool.Config()
		config.ConnConfig.Tracer = &tracelog.TraceLog{LogLevel: tracelog.LogLevelInfo, Logger: tracelog.LoggerFunc(
			func(_ context.Context, _ tracelog.LogLevel, what string, _ map[string]any) {
				if what == "Query" || what == "BatchQuery" {
					statements.Add(1)
				}
			})}
		pool, err := pgxpool.NewWithConfig(ctx, config)
		if err != nil {
			return 0, err
		}
		defer pool.Close()

		box := outbox.New(postgres.New(pool))
		defer box.Close(ctx)
		for i := range names {
			d := outbox.Define(box, outbox.Spec[order]{Name: fmt.Sprint("order", i)})
			if d.Handle(idleHandler); scheduled {
				err = errors.Join(err, d.Schedule("leap day", "0 0 29 2 *", order{}))
			}
		}
		if err := errors.Join(err, box.Migrate(ctx), box.Start(ctx)); err != nil {
			return 0, err
		}
		// One whole round of the worker's timers, begun between two of their ticks.
		const window = 5 * time.Second
		time.Sleep(500 * time.Millisecond)
		statements.Store(0)
		time.Sleep(window)
		return float64(statements.Load()) / window.Seconds(), nil
	}
}
