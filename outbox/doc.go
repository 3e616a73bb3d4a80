// Package outbox runs jobs that commit together with your business data.
//
// A job is a row that Enqueue adds inside your own SQL transaction, so the job exists
// if and only if the transaction commits. Workers in any number of processes run each
// committed job at least once, and usually within milliseconds.
//
// [New] makes a [Box] on a store from the postgres, mysql or sqlite package. [Define] gives
// each kind of job a name and a payload type, and its result enqueues and handles
// such jobs. A process that calls [Box.Start] is a worker.
//
//	box := outbox.New(postgres.New(pool))
//	ship := outbox.Define(box, outbox.Spec[Order]{Name: "ship"})
//	ship.Handle(func(ctx context.Context, job *outbox.Job[Order]) error {
//		return carrier.Book(ctx, job.Payload)
//	})
//	err := box.Migrate(ctx)
//	err = box.Start(ctx)
//
//	_, err = ship.Enqueue(ctx, postgres.Tx(tx), order)
//
// A handler's error means a retry, unless it is [Permanent] or a [Snooze]. A [Spec] can give its jobs
// ids, mutex keys, a priority and limits over all processes, and a [Definition] can have
// schedules. The Box lists, retries, cancels and pauses jobs. outboxtest helps with tests.
package outbox
