// Orders is a small order service. A lock guards each product's stock, the fence
// guards the lock, and each order commits with the job that confirms it.
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/bridge"
	"github.com/holdfast/holdfast/internal/example"
	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/outbox/sqlite"
)

func main() { example.Run(run) }

// Order is both a row and a job's payload.
type Order struct{ ID, Product string }

var errSoldOut = errors.New("sold out")

type service struct {
	locks   *holdfast.Factory
	store   *sqlite.Store
	confirm *outbox.Definition[Order]
}

// place takes an order if the product is in stock.
func (s *service) place(ctx context.Context, order Order) error {
	return s.locks.Mutex("product:"+order.Product).Do(ctx, func(ctx context.Context) error {
		return s.book(ctx, holdfast.LeaseFrom(ctx), order)
	})
}

// book writes the stock, the order and its job, all or none, unless the lease is stale.
func (s *service) book(ctx context.Context, lease *holdfast.Lease, order Order) error {
	return bridge.InTx(ctx, s.store, lease, func(ctx context.Context, tx *sql.Tx) error {
		var left int
		if err := tx.QueryRowContext(ctx, "SELECT stock FROM products WHERE name = ?", order.Product).Scan(&left); err != nil {
			return err
		}
		if left == 0 {
			return errSoldOut
		}
		if _, err := tx.ExecContext(ctx, "UPDATE products SET stock = ? WHERE name = ?", left-1, order.Product); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, "INSERT INTO orders VALUES (?, ?)", order.ID, order.Product); err != nil {
			return err
		}
		_, err := s.confirm.Enqueue(ctx, outbox.SQLTx(tx), order, outbox.WithJobID(order.ID))
		return err
	})
}

const schema = `
	CREATE TABLE products (name TEXT PRIMARY KEY, stock INTEGER);
	CREATE TABLE orders (id TEXT PRIMARY KEY, product TEXT);
	INSERT INTO products VALUES ('kettle', 3)`

func run(ctx context.Context, url string) error {
	db, remove := example.SQLite()
	defer remove()
	if _, err := db.ExecContext(ctx, schema); err != nil {
		return err
	}
	locks, err := holdfast.Open(ctx, url)
	if err != nil {
		return err
	}
	defer locks.Close()

	store := sqlite.New(db)
	box := outbox.New(store)
	defer box.Close(ctx)
	s := &service{locks: locks, store: store, confirm: outbox.Define(box, outbox.Spec[Order]{Name: "confirm_order"})}
	s.confirm.Handle(func(_ context.Context, job *outbox.Job[Order]) error {
		fmt.Println("confirming an order for a", job.Payload.Product)
		return nil
	})
	if err := box.Migrate(ctx); err != nil {
		return err
	}
	if err := s.rush(ctx); err != nil {
		return err
	}
	_, err = box.Drain(ctx) // a real service calls box.Start
	return err
}

// rush has five customers order at once, while a sixth's lease runs out.
func (s *service) rush(ctx context.Context) error {
	const ttl = 100 * time.Millisecond
	paused, err := s.locks.Mutex("product:kettle").Lock(ctx, holdfast.WithFixedTTL(ttl))
	if err != nil {
		return err
	}

	var customers sync.WaitGroup
	answers := make([]error, 5)
	for i := range answers {
		customers.Go(func() { answers[i] = s.place(ctx, Order{ID: fmt.Sprint(i), Product: "kettle"}) })
	}
	customers.Wait()
	for _, err := range answers {
		if errors.Is(err, errSoldOut) {
			fmt.Println("one customer is told:", err)
		} else if err != nil {
			return err
		}
	}

	err = s.book(ctx, paused, Order{ID: "late", Product: "kettle"})
	fmt.Println("the paused holder is fenced off:", errors.Is(err, bridge.ErrStale))
	return nil
}
