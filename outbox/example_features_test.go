package outbox_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast/holdfast/internal/example"
	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/outbox/outboxtest"
)

func printOrder(_ context.Context, job *outbox.Job[Order]) error {
	fmt.Println(job.Name, job.Payload.ID)
	return nil
}

func enqueue(d *outbox.Definition[Order], order Order, options ...outbox.EnqueueOption) int64 {
	result, err := d.Enqueue(ctx, outbox.NoTx, order, options...)
	example.Check(err)
	return result.ID
}

func ExampleWithPriority() {
	box, remove := newBox(outbox.WithConcurrency(1))
	defer remove()
	archive := outbox.Define(box, outbox.Spec[Order]{Name: "archive", Priority: outbox.Low})
	ship := outbox.Define(box, outbox.Spec[Order]{Name: "ship"})
	archive.Handle(printOrder)
	ship.Handle(printOrder)
	enqueue(archive, Order{ID: "1"})
	enqueue(ship, Order{ID: "2"})
	enqueue(ship, Order{ID: "3"}, outbox.WithPriority(outbox.High))
	drain(box)
	// Output:
	// ship 3
	// ship 2
	// archive 1
	// {Completed:3 Failed:0}
}

func ExampleDefinition_Schedule() {
	box, remove := newBox()
	defer remove()
	report := outbox.Define(box, outbox.Spec[Order]{Name: "report"})
	report.Handle(printOrder)
	example.Check(report.Schedule("nightly", "30 2 * * mon-fri", Order{ID: "all"}, outbox.WithTimeZone("Europe/Berlin")))
	fmt.Println(report.Schedule("never", "0 0 30 feb *", Order{}))

	// A service calls Start. Here a week passes with no worker, and one job makes up for it.
	drain(box)
	example.Check(outboxtest.Advance(ctx, box, 7*24*time.Hour))
	drain(box)
	// Output:
	// outbox: job "report": schedule "never": the expression "0 0 30 feb *": it can never fire, as there is no such date
	// {Completed:0 Failed:0}
	// report all
	// {Completed:1 Failed:0}
}

func ExampleSpec_clusterLimits() {
	box, remove := newBox()
	defer remove()
	export := outbox.Define(box, outbox.Spec[Order]{
		Name:               "export",
		ClusterConcurrency: 1,
		Tenant:             func(o Order) string { return o.Customer },
		TenantRate:         outbox.Rate{Jobs: 2, Per: time.Hour},
	})
	export.Handle(printOrder)
	_, err := export.EnqueueMany(ctx, outbox.NoTx, []Order{{"a1", "a"}, {"a2", "a"}, {"a3", "a"}})
	example.Check(err)
	drain(box)
	enqueue(export, Order{"b1", "b"}) // passes a3, which waits for its tenant's next hour
	drain(box)
	// Output:
	// export a1
	// export a2
	// {Completed:2 Failed:0}
	// export b1
	// {Completed:1 Failed:0}
}

func ExampleBox_Jobs() {
	box, remove := newBox()
	defer remove()
	charge := outbox.Define(box, outbox.Spec[Order]{Name: "charge", MaxAttempts: 2, Backoff: outbox.Fixed(0)})
	charge.Handle(func(context.Context, *outbox.Job[Order]) error { return errors.New("the bank is down") })
	enqueue(charge, Order{ID: "1"})
	enqueue(charge, Order{ID: "2"})
	drain(box)

	for filter := (outbox.Filter{State: outbox.StateFailed, Limit: 1}); ; {
		page, err := box.Jobs(ctx, filter)
		example.Check(err)
		for _, job := range page.Jobs {
			for _, failure := range job.Errors {
				fmt.Printf("job %d, attempt %d: %s\n", job.ID, failure.Attempt, failure.Error)
			}
		}
		if filter.After = page.Next; page.Next == "" {
			break
		}
	}
	// Output:
	// {Completed:0 Failed:2}
	// job 2, attempt 1: the bank is down
	// job 2, attempt 2: the bank is down
	// job 1, attempt 1: the bank is down
	// job 1, attempt 2: the bank is down
}

func ExampleBox_Retry() {
	box, remove := newBox()
	defer remove()
	bank := errors.New("the bank is down")
	charge := outbox.Define(box, outbox.Spec[Order]{Name: "charge", MaxAttempts: 1})
	charge.Handle(func(context.Context, *outbox.Job[Order]) error { return bank })
	id := enqueue(charge, Order{ID: "1"})
	drain(box)

	bank = nil
	fmt.Println(box.Retry(ctx, id)) // or box.RetryFailed(ctx, "charge")
	drain(box)
	// Output:
	// {Completed:0 Failed:1}
	// 1 <nil>
	// {Completed:1 Failed:0}
}

func ExampleBox_Cancel() {
	box, remove := newBox()
	defer remove()
	started := make(chan struct{})
	export := outbox.Define(box, outbox.Spec[Order]{Name: "export"})
	export.Handle(func(ctx context.Context, _ *outbox.Job[Order]) error {
		close(started)
		<-ctx.Done()
		fmt.Println(context.Cause(ctx))
		return ctx.Err()
	})
	id := enqueue(export, Order{ID: "1"})
	example.Check(box.Start(ctx))
	<-started

	_, err := box.Cancel(ctx, id) // from any process
	example.Check(err)
	example.Check(box.Close(ctx))
	job, err := box.Job(ctx, id)
	fmt.Println(job.State, err)
	// Output:
	// outbox: the job was cancelled
	// cancelled <nil>
}

func ExampleBox_Pause() {
	box, remove := newBox()
	defer remove()
	ship := outbox.Define(box, outbox.Spec[Order]{Name: "ship"})
	ship.Handle(printOrder)
	example.Check(box.Pause(ctx, "ship"))
	enqueue(ship, Order{ID: "1"})
	drain(box)
	example.Check(box.Resume(ctx, "ship"))
	drain(box)
	// Output:
	// {Completed:0 Failed:0}
	// ship 1
	// {Completed:1 Failed:0}
}

func ExampleWithEnqueueMiddleware() {
	type requestID struct{}
	box, remove := newBox(
		outbox.WithEnqueueMiddleware(func(ctx context.Context, call *outbox.EnqueueCall, next func(context.Context) error) error {
			call.Metadata["request"], _ = ctx.Value(requestID{}).(string)
			return next(ctx)
		}),
		outbox.WithHandlerMiddleware(func(ctx context.Context, job *outbox.Job[json.RawMessage], next func(context.Context) error) error {
			return next(context.WithValue(ctx, requestID{}, job.Metadata["request"]))
		}))
	defer remove()
	ship := outbox.Define(box, outbox.Spec[Order]{Name: "ship"})
	ship.Handle(func(ctx context.Context, _ *outbox.Job[Order]) error {
		fmt.Println("shipping for request", ctx.Value(requestID{}))
		return nil
	})
	_, err := ship.Enqueue(context.WithValue(ctx, requestID{}, "r-17"), outbox.NoTx, Order{ID: "1"})
	example.Check(err)
	drain(box)
	// Output:
	// shipping for request r-17
	// {Completed:1 Failed:0}
}
