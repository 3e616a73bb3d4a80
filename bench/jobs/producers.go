package main

import (
	"context"
	"database/sql"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/outbox/postgres"
)

// producers is 8 goroutines that enqueue in bare transactions, with no worker.
type producers struct {
	transactions, each int
	jobIDs             bool
}

func (p producers) rate(commit func(first int) error) (float64, error) {
	var group errgroup.Group
	var taken atomic.Int64
	total, began := scaled(p.transactions), time.Now()
	for range 8 {
		group.Go(func() error {
			for n := int(taken.Add(1)); n <= total; n = int(taken.Add(1)) {
				if err := commit(n * p.each); err != nil {
					return err
				}
			}
			return nil
		})
	}
	err := group.Wait()
	return float64(total*p.each) / time.Since(began).Seconds(), err
}

func (p producers) holdfast(ctx context.Context, a *arena) (float64, error) {
	box, err := a.box(ctx)
	if err != nil {
		return 0, err
	}
	defer box.Close(ctx)
	spec := outbox.Spec[order]{Name: "order"}
	if p.jobIDs {
		spec.JobID = func(o order) string { return strconv.Itoa(o.Number) }
	}
	orders := outbox.Define(box, spec)
	return p.rate(func(first int) error {
		return a.inBareTx(ctx, func(tx outbox.Tx) error {
			_, err := orders.EnqueueMany(ctx, tx, backlog{}.orders(first, 1, first+p.each))
			return err
		})
	})
}

// inBareTx runs a transaction whose commit the outbox cannot see.
func (a *arena) inBareTx(ctx context.Context, fn func(outbox.Tx) error) error {
	if a.Pool != nil {
		return pgx.BeginFunc(ctx, a.Pool, func(tx pgx.Tx) error { return fn(postgres.Tx(tx)) })
	}
	tx, err := a.SQL.BeginTx(ctx, new(sql.TxOptions))
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // the first error says more
	if err := fn(outbox.SQLTx(tx)); err != nil {
		return err
	}
	return tx.Commit()
}

func (p producers) river(ctx context.Context, a *arena) (float64, error) {
	client, err := a.river(ctx, 0, time.Second, nil)
	if err != nil {
		return 0, err
	}
	return p.rate(func(first int) error {
		return pgx.BeginFunc(ctx, a.Pool, func(tx pgx.Tx) (err error) {
			if p.each == 1 {
				_, err = client.InsertTx(ctx, tx, order{Number: first}, nil)
			} else {
				_, err = client.InsertManyFastTx(ctx, tx, riverJobs(first, p.each))
			}
			return err
		})
	})
}
