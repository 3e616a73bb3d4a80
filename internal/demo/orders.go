package demo

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/holdfast/holdfast/internal/database"
	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/outbox/postgres"
	"github.com/holdfast/holdfast/outbox/redishint"
)

// shop is the demo's tables, whose names all begin with its prefix.
type shop struct {
	db     *database.Database
	rdb    redis.UniversalClient
	prefix string
}

var shipOrder = outbox.Spec[int]{Name: "ship_order"}

// box returns an outbox that only Redis can wake.
func (s shop) box() *outbox.Box {
	var store outbox.Store = s.db.Store(s.prefix)
	if s.db.Pool != nil {
		store = postgres.New(s.db.Pool, postgres.WithTablePrefix(s.prefix), postgres.WithoutNotify())
	}
	return outbox.New(store, outbox.WithHints(redishint.New(s.rdb)), outbox.WithPollInterval(time.Hour))
}

func (s shop) open(ctx context.Context) error {
	if err := s.box().Migrate(ctx); err != nil {
		return err
	}
	_, err := s.db.SQL.ExecContext(ctx, "CREATE TABLE "+s.prefix+"orders (id INTEGER PRIMARY KEY)")
	return err
}

var createdTable = regexp.MustCompile(`CREATE TABLE IF NOT EXISTS (\S+)`)

func (s shop) demolish(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	_, _ = s.db.SQL.ExecContext(ctx, "DROP TABLE IF EXISTS "+s.prefix+"orders")
	migrations, _ := s.db.Store(s.prefix).Migrations() // the prefix is our own
	for _, m := range migrations {
		for _, table := range createdTable.FindAllStringSubmatch(m.SQL, -1) {
			_, _ = s.db.SQL.ExecContext(ctx, "DROP TABLE IF EXISTS "+table[1])
		}
	}
}

// place writes an order and its job, and commits if keep is set.
func (s shop) place(ctx context.Context, ship *outbox.Definition[int], order int, keep bool) error {
	tx, err := s.db.SQL.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // the first error says more
	if _, err := tx.ExecContext(ctx, fmt.Sprintf("INSERT INTO %sorders (id) VALUES (%d)", s.prefix, order)); err != nil {
		return err
	}
	if _, err := ship.Enqueue(ctx, outbox.SQLTx(tx), order); err != nil || !keep {
		return err
	}
	return tx.Commit()
}

func (s *stage) orders(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	checkout, warehouse := s.shop.box(), s.shop.box()
	defer checkout.Close(ctx)
	defer warehouse.Close(ctx)
	ship, shipped := outbox.Define(checkout, shipOrder), make(chan int, 2)
	outbox.Define(warehouse, shipOrder).Handle(func(_ context.Context, job *outbox.Job[int]) error {
		shipped <- job.Payload
		return nil
	})
	if err := errors.Join(checkout.Start(ctx), warehouse.Start(ctx)); err != nil {
		return err
	}

	s.begin(fmt.Sprintf("5. An order and its job commit together on %s, or not at all", s.shop.db.Family))
	s.say("two workers run; only warehouse handles ship_order, and it polls once an hour")
	time.Sleep(workTime)
	if err := s.shop.place(ctx, ship, 1, false); err != nil {
		return err
	}
	s.say("checkout writes order 1 and its job, and rolls back")
	time.Sleep(workTime)
	if err := s.shop.place(ctx, ship, 2, true); err != nil {
		return err
	}
	s.say("checkout writes order 2 and its job, and commits")
	select {
	case order := <-shipped:
		s.say(fmt.Sprintf("warehouse is woken through Redis, and ships order %d", order))
	case <-ctx.Done():
		return fmt.Errorf("no hint came through Redis: %w", ctx.Err())
	}

	var orders int
	err := errors.Join(warehouse.Close(ctx), s.shop.db.SQL.QueryRowContext(ctx, "SELECT count(*) FROM "+s.shop.prefix+"orders").Scan(&orders))
	stats, statsErr := checkout.Stats(ctx)
	if err = errors.Join(err, statsErr); err == nil {
		s.say(fmt.Sprintf("the database has %d order, %d completed job and %d waiting", orders, stats[ship.Name()].Completed, stats[ship.Name()].Due))
	}
	return err
}
