package outboxtest_test

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/holdfast/holdfast/internal/example"
	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/outbox/outboxtest"
	"github.com/holdfast/holdfast/outbox/sqlite"
)

func Example() {
	ctx := context.Background()
	db, remove := example.SQLite()
	defer remove()
	store := sqlite.New(db)
	box := outbox.New(store)
	example.Check(box.Migrate(ctx))
	remind := outbox.Define(box, outbox.Spec[string]{Name: "remind"})
	remind.Handle(func(_ context.Context, job *outbox.Job[string]) error {
		fmt.Println("reminding", job.Payload)
		return nil
	})

	// signUp is the code under test.
	signUp := func(tx *sql.Tx, user string) error {
		_, err := remind.Enqueue(ctx, outbox.SQLTx(tx), user, outbox.WithDelay(72*time.Hour))
		return err
	}
	example.Check(store.InTx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		jobs, err := outboxtest.Enqueued(ctx, remind, outbox.SQLTx(tx), func() error { return signUp(tx, "ada") })
		for _, job := range jobs {
			fmt.Println("enqueued", job.Payload, job.Delay)
		}
		return err
	}))
	fmt.Println(outboxtest.Finish(ctx, box))
	// Output:
	// enqueued ada 72h0m0s
	// reminding ada
	// {1 0} <nil>
}
