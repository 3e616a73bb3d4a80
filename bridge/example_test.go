package bridge_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/bridge"
	"github.com/holdfast/holdfast/internal/example"
	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/outbox/sqlite"
)

var ctx = context.Background()

func ExampleFence() {
	f := example.Open()
	defer f.Close()
	db, remove := example.SQLite()
	defer remove()
	example.Check(bridge.Migrate(ctx, sqlite.New(db)))

	save := func(lease *holdfast.Lease) error {
		tx, err := db.BeginTx(ctx, nil)
		example.Check(err)
		if err := bridge.Fence(ctx, outbox.SQLTx(tx), lease); err != nil {
			return errors.Join(err, tx.Rollback())
		}
		// Read and write the account here.
		return tx.Commit()
	}

	account := f.Mutex("account:7")
	first, err := account.Lock(ctx)
	example.Check(errors.Join(err, account.Reset(ctx))) // as if its holder had been paused for too long
	second, err := account.Lock(ctx)
	example.Check(err)
	defer second.Release(ctx)

	fmt.Println("second:", save(second))
	fmt.Println("first is stale:", errors.Is(save(first), bridge.ErrStale))
	// Output:
	// second: <nil>
	// first is stale: true
}

func ExampleSemaphore() {
	f := example.Open()
	defer f.Close()
	db, remove := example.SQLite()
	defer remove()
	box := outbox.New(sqlite.New(db))
	example.Check(box.Migrate(ctx))

	// Jobs and other code share three permits, and the jobs give way.
	export := outbox.Define(box, outbox.Spec[string]{
		Name: "export",
		Lock: func(string) outbox.Lock {
			return bridge.Semaphore(f.Semaphore("exports", 3), 1, holdfast.WithPriority(holdfast.Low))
		},
	})
	export.Handle(func(ctx context.Context, job *outbox.Job[string]) error {
		fmt.Println("exporting", job.Payload, "with a permit of", holdfast.LeaseFrom(ctx).Name())
		return nil
	})
	_, err := export.Enqueue(ctx, outbox.NoTx, "invoices")
	example.Check(err)
	_, err = box.Drain(ctx)
	example.Check(err)
	// Output: exporting invoices with a permit of exports
}
