package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"

	"github.com/holdfast/holdfast/bench/internal/rig"
	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/outbox/mysql"
	"github.com/holdfast/holdfast/outbox/postgres"
	"github.com/holdfast/holdfast/outbox/redishint"
)

// wakeUp times single jobs from just before their commit until they start in another process.
type wakeUp struct {
	helper bool // the outbox sees the commit
	redis  bool
}

func (w wakeUp) holdfast(ctx context.Context, a *arena) (float64, error) {
	role := []string{"holdfast", a.url}
	if w.redis {
		server, err := rig.Single.Start(ctx)
		if err != nil {
			return 0, err
		}
		defer server.Stop()
		role = append(role, strings.TrimPrefix(server.URL, "redis://"))
	}
	box, err := a.hintedBox(ctx, role[2:])
	if err != nil {
		return 0, err
	}
	defer box.Close(ctx)
	orders := outbox.Define(box, outbox.Spec[order]{Name: "order"})
	return latency(ctx, role, func(committing func()) error {
		enqueue := func(ctx context.Context, tx outbox.Tx) error {
			defer committing()
			_, err := orders.Enqueue(ctx, tx, order{})
			return err
		}
		if w.helper {
			return a.inTx(ctx, enqueue)
		}
		return a.inBareTx(ctx, func(tx outbox.Tx) error { return enqueue(ctx, tx) })
	})
}

// inTx runs a transaction with the store's own InTx.
func (a *arena) inTx(ctx context.Context, fn func(context.Context, outbox.Tx) error) error {
	switch s := a.store.(type) {
	case *postgres.Store:
		return s.InTx(ctx, func(ctx context.Context, tx pgx.Tx) error { return fn(ctx, postgres.Tx(tx)) })
	case *mysql.Store:
		return s.InTx(ctx, func(ctx context.Context, tx *sql.Tx) error { return fn(ctx, outbox.SQLTx(tx)) })
	}
	return errors.ErrUnsupported
}

func (a *arena) hintedBox(ctx context.Context, redisAddrs []string) (*outbox.Box, error) {
	var options []outbox.Option
	for _, addr := range redisAddrs {
		options = append(options, outbox.WithHints(redishint.New(redis.NewClient(&redis.Options{Addr: addr}))))
	}
	return a.box(ctx, options...)
}

func (wakeUp) river(ctx context.Context, a *arena) (float64, error) {
	client, err := a.river(ctx, 0, time.Second, nil)
	if err != nil {
		return 0, err
	}
	return latency(ctx, []string{"river", a.url}, func(committing func()) error {
		return pgx.BeginFunc(ctx, a.Pool, func(tx pgx.Tx) error {
			defer committing()
			_, err := client.InsertTx(ctx, tx, order{}, nil)
			return err
		})
	})
}

// latency returns the median in milliseconds, with a pause before each job.
func latency(ctx context.Context, role []string, enqueue func(committing func()) error) (float64, error) {
	worker, err := spawn(ctx, role...)
	if err != nil {
		return 0, err
	}
	defer worker.kill()

	const warmUp = 10
	var delays []float64
	for range warmUp + scaled(100) {
		time.Sleep(10*time.Millisecond + rand.N(20*time.Millisecond)) //nolint:gosec // jitter
		var committed int64
		if err := enqueue(func() { committed = time.Now().UnixNano() }); err != nil {
			return 0, err
		}
		started, err := worker.hear()
		if err != nil {
			return 0, err
		}
		delays = append(delays, float64(started-committed)/1e6)
	}
	return rig.Median(delays[warmUp:]), nil
}

// playSleeper prints the time at which each job starts, until it is killed.
func (a *arena) playSleeper(ctx context.Context, library string, redisAddrs []string) (err error) {
	report := func() { fmt.Println(time.Now().UnixNano()) }
	var worker interface{ Start(context.Context) error }
	if library == "river" {
		worker, err = a.river(ctx, 50, time.Second, report)
	} else {
		worker, err = a.holdfastWorker(ctx, redisAddrs, report)
	}
	if err != nil {
		return err
	}
	if err := worker.Start(ctx); err != nil {
		return err
	}
	select {}
}

func (a *arena) holdfastWorker(ctx context.Context, redisAddrs []string, handle func()) (*outbox.Box, error) {
	box, err := a.hintedBox(ctx, redisAddrs)
	outbox.Define(box, outbox.Spec[order]{Name: "order"}).Handle(func(context.Context, *outbox.Job[order]) error {
		handle()
		return nil
	})
	return box, err
}
