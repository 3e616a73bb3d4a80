package main

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast/outbox"
)

// backlog is jobs that are all there before the worker starts. Their handlers do nothing, unless they are mixed.
type backlog struct {
	jobs, handlers int
	names, keys    int  // to spread the jobs over
	padding        int  // bytes of random text in each payload
	failures       int  // of each job, before it succeeds
	tenants        int  // to spread the jobs over, each with a concurrency of 2
	capped         bool // by a ClusterConcurrency
	priorities     int  // to spread the jobs over
	ownErrors      bool // each failure has another text
	mixed          bool // one handler in 10 takes 1 ms, and one in 100 takes 20 ms
	snapshot       bool // a transaction is open throughout, so that PostgreSQL can remove no row
	ballast        ballast
}

var (
	errFirstTry = errors.New("failing on purpose")
	seed        = maphash.MakeSeed()
)

func (b backlog) holdfast(ctx context.Context, a *arena) (float64, error) {
	box, err := a.box(ctx, outbox.WithConcurrency(b.handlers))
	if err != nil {
		return 0, err
	}
	defer box.Close(ctx)
	over := make(chan struct{})
	defer close(over)
	lastBallast, err := b.ballast.load(ctx, box, b.spec(0))
	if err != nil {
		return 0, err
	}
	line, names := newFinishLine(b.jobs), max(b.names, 1)
	for name := range names {
		orders := outbox.Define(box, b.spec(name))
		orders.Handle(func(_ context.Context, job *outbox.Job[order]) error {
			if job.Payload.Number == floodNumber {
				<-over
				return nil
			}
			if err := b.work(job); err != nil {
				return err
			}
			line.pass()
			return nil
		})
		for some := range slices.Chunk(b.orders(name, names, line.jobs), 100) {
			priority := outbox.Priority(some[0].Number / 100 % max(b.priorities, 1))
			if _, err := orders.EnqueueMany(ctx, outbox.NoTx, some, outbox.WithPriority(priority)); err != nil {
				return 0, err
			}
		}
	}
	if err := a.settle(ctx); err != nil {
		return 0, err
	}
	if b.snapshot {
		end, err := a.holdSnapshot(ctx)
		if err != nil {
			return 0, err
		}
		defer end()
	}
	return line.rate(ctx, a.SQL, box.Start, jobsAfter(lastBallast))
}

func (b backlog) work(job *outbox.Job[order]) error {
	switch n := job.Payload.Number; {
	case job.Attempt <= b.failures && b.ownErrors:
		return fmt.Errorf("order %d, attempt %d: %w", n, job.Attempt, errFirstTry)
	case job.Attempt <= b.failures:
		return errFirstTry
	case b.mixed && n%100 == 0:
		time.Sleep(20 * time.Millisecond)
	case b.mixed && n%10 == 1:
		time.Sleep(time.Millisecond)
	}
	return nil
}

func (b backlog) spec(name int) outbox.Spec[order] {
	spec := outbox.Spec[order]{Name: fmt.Sprint("order", name), Backoff: outbox.Exponential(time.Millisecond, time.Second)}
	if b.keys > 0 {
		spec.Timeout = time.Minute
		spec.MutexKeys = func(o order) []string {
			return []string{fmt.Sprint("customer:", maphash.Comparable(seed, o.Number)%uint64(b.keys))} //nolint:gosec // positive
		}
	}
	if b.tenants > 0 {
		spec.TenantConcurrency, spec.Tenant = 2, func(o order) string { return fmt.Sprint(o.Number % b.tenants) }
	}
	if b.capped {
		spec.ClusterConcurrency = b.handlers
	}
	return spec
}

func (b backlog) orders(first, step, end int) (orders []order) {
	var padding strings.Builder
	for padding.Len() < b.padding {
		padding.WriteString(rand.Text())
	}
	for n := first; n < end; n += step {
		orders = append(orders, order{Number: n, Padding: padding.String()})
	}
	return orders
}

func (b backlog) river(ctx context.Context, a *arena) (float64, error) {
	line := newFinishLine(b.jobs)
	client, err := a.river(ctx, b.handlers, time.Millisecond, line.pass)
	if err != nil {
		return 0, err
	}
	if _, err := client.InsertManyFast(ctx, riverJobs(0, line.jobs)); err != nil {
		return 0, err
	}
	if err := a.settle(ctx); err != nil {
		return 0, err
	}
	rate, err := line.rate(ctx, a.SQL, client.Start, "SELECT 1 FROM river_job WHERE state IN ('available', 'running')")
	return rate, errors.Join(err, client.Stop(ctx))
}

// skipLocked is 8 workers that each lock one row, handle it, delete it and commit.
func (b backlog) skipLocked(ctx context.Context, a *arena) (float64, error) {
	line := newFinishLine(b.jobs)
	for _, statement := range []string{
		"CREATE TABLE plain_jobs (id BIGINT AUTO_INCREMENT PRIMARY KEY, payload BLOB)",
		"INSERT INTO plain_jobs (payload) VALUES ('{}')" + strings.Repeat(", ('{}')", line.jobs-1),
	} {
		if _, err := a.SQL.ExecContext(ctx, statement); err != nil {
			return 0, err
		}
	}
	return line.rate(ctx, a.SQL, func(ctx context.Context) error {
		var workers errgroup.Group
		for range 8 {
			workers.Go(func() (err error) {
				for err == nil {
					err = takeOne(ctx, a.SQL, line.pass)
				}
				if errors.Is(err, sql.ErrNoRows) {
					return nil
				}
				return err
			})
		}
		return workers.Wait()
	}, "SELECT 1 FROM plain_jobs")
}

func takeOne(ctx context.Context, db *sql.DB, handle func()) error {
	tx, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // the first error says more
	var id int64
	var payload []byte
	if err := tx.QueryRowContext(ctx, "SELECT id, payload FROM plain_jobs ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED").Scan(&id, &payload); err != nil {
		return err
	}
	handle()
	if _, err := tx.ExecContext(ctx, fmt.Sprint("DELETE FROM plain_jobs WHERE id = ", id)); err != nil {
		return err
	}
	return tx.Commit()
}
