package outbox_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/holdfast/holdfast/internal/example"
	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/outbox/sqlite"
)

var ctx = context.Background()

type Order struct{ ID, Customer string }

// newBox returns an outbox on a new database.
func newBox(options ...outbox.Option) (box *outbox.Box, remove func()) {
	db, remove := example.SQLite()
	box = outbox.New(sqlite.New(db), append(options, outbox.WithLogger(slog.New(slog.DiscardHandler)))...)
	example.Check(box.Migrate(ctx))
	return box, remove
}

func drain(box *outbox.Box) {
	counts, err := box.Drain(ctx)
	example.Check(err)
	fmt.Printf("%+v\n", counts)
}

func Example() {
	db, remove := example.SQLite()
	defer remove()
	store := sqlite.New(db)
	box := outbox.New(store)
	example.Check(box.Migrate(ctx))

	shipped := make(chan string)
	ship := outbox.Define(box, outbox.Spec[Order]{Name: "ship"})
	ship.Handle(func(_ context.Context, job *outbox.Job[Order]) error {
		shipped <- job.Payload.ID
		return nil
	})
	example.Check(box.Start(ctx))
	defer box.Close(ctx)

	example.Check(store.InTx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		// Write the order here. It commits with its job.
		_, err := ship.Enqueue(ctx, outbox.SQLTx(tx), Order{ID: "42"})
		return err
	}))
	fmt.Println("shipped order", <-shipped)
	// Output: shipped order 42
}

func ExampleWithJobID() {
	box, remove := newBox()
	defer remove()
	ship := outbox.Define(box, outbox.Spec[Order]{Name: "ship"})
	for range 2 {
		result, err := ship.Enqueue(ctx, outbox.NoTx, Order{ID: "42"}, outbox.WithJobID("42"))
		example.Check(err)
		fmt.Printf("%+v\n", result)
	}
	// Output:
	// {ID:1 Duplicate:false}
	// {ID:1 Duplicate:true}
}

func ExampleSpec_mutexKeys() {
	box, remove := newBox()
	defer remove()
	bill := outbox.Define(box, outbox.Spec[Order]{
		Name:      "bill",
		Timeout:   time.Minute,
		MutexKeys: func(o Order) []string { return []string{"customer:" + o.Customer} },
	})
	bill.Handle(func(_ context.Context, job *outbox.Job[Order]) error {
		fmt.Println("billing order", job.Payload.ID) // one at a time for each customer, in order
		return nil
	})
	_, err := bill.EnqueueMany(ctx, outbox.NoTx, []Order{{"1", "7"}, {"2", "7"}, {"3", "7"}})
	example.Check(err)
	drain(box)
	// Output:
	// billing order 1
	// billing order 2
	// billing order 3
	// {Completed:3 Failed:0}
}

func ExampleFailure() {
	box, remove := newBox()
	defer remove()
	charge := outbox.Define(box, outbox.Spec[Order]{Name: "charge", OnFailure: "cancel"})
	charge.Handle(func(_ context.Context, job *outbox.Job[Order]) error {
		if job.Attempt == 1 {
			return outbox.RetryAfter(0, errors.New("the bank is busy"))
		}
		return outbox.Permanent(errors.New("the card was declined"))
	})
	cancel := outbox.Define(box, outbox.Spec[outbox.Failure[Order]]{Name: "cancel"})
	cancel.Handle(func(_ context.Context, job *outbox.Job[outbox.Failure[Order]]) error {
		failure := job.Payload
		fmt.Printf("cancelling order %s after %d attempts: %s\n", failure.Payload.ID, failure.Attempts, failure.Error)
		return nil
	})
	_, err := charge.Enqueue(ctx, outbox.NoTx, Order{ID: "42"})
	example.Check(err)
	drain(box)
	// Output:
	// cancelling order 42 after 2 attempts: the card was declined
	// {Completed:1 Failed:1}
}

func ExampleBox_Subscribe() {
	box, remove := newBox()
	defer remove()
	events := box.Subscribe(ctx)
	poll := outbox.Define(box, outbox.Spec[Order]{Name: "poll_carrier"})
	poll.Handle(func(context.Context, *outbox.Job[Order]) error { return outbox.Snooze(time.Hour) })
	_, err := poll.Enqueue(ctx, outbox.NoTx, Order{ID: "42"})
	example.Check(err)
	drain(box)
	example.Check(box.Close(ctx))
	for event := range events {
		fmt.Println(event.Kind, event.Name, event.Delay)
	}
	// Output:
	// {Completed:0 Failed:0}
	// job.started poll_carrier 0s
	// job.snoozed poll_carrier 1h0m0s
}
