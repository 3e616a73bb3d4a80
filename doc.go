// Package holdfast gives services mutexes, semaphores and object locks on Redis, with
// fair priority queues, self-renewing leases, fencing tokens, status and events.
//
// [Open] one [Factory] for the process, and take handles from it as needed:
//
//	f, err := holdfast.Open(ctx, "redis://localhost:6379")
//	...
//	defer f.Close()
//	err = f.Mutex("invoice:42").Do(ctx, func(ctx context.Context) error {
//		return charge(ctx, 42) // ctx ends if the lock is lost
//	})
//
// # Kinds of lock
//
// This package has every name that a program needs for the first three. Their methods are documented with their types:
//
//   - [mutex.Mutex] has one holder, and [Factory.LockAll] takes several at once.
//   - [mutex.RWMutex] has many readers or one writer.
//   - [semaphore.Semaphore] has a number of permits.
//   - [objectlock.Table] locks business objects by key, across requests.
//
// # Leases
//
// Each grant is a [waitqueue.Lease], which is renewed until it is released. If it is lost, its context ends with
// the cause [ErrLost]. That cannot stop a paused process, so guard what matters with the lease's token, as package bridge does for SQL.
//
// # Other packages
//
//   - [github.com/holdfast/holdfast/outbox] runs jobs that commit with your SQL transaction. It needs no Redis.
//   - [github.com/holdfast/holdfast/bridge] fences SQL writes, and lets jobs hold locks.
//   - [github.com/holdfast/holdfast/dashboard] shows locks and jobs in a browser.
//   - [github.com/holdfast/holdfast/telemetry] reports them to OpenTelemetry.
package holdfast
