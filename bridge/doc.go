// Package bridge joins locks to SQL, in two ways.
//
// # The fence
//
// A process can lose its lease during a pause that it never notices. [InTx] lets the database
// decide: a stale holder's transaction fails with [ErrStale], and never commits after its successor's.
//
//	err := f.Mutex("account:7").Do(ctx, func(ctx context.Context) error {
//		return bridge.InTx(ctx, store, holdfast.LeaseFrom(ctx), func(ctx context.Context, tx pgx.Tx) error {
//			return withdraw(ctx, tx, 7, amount)
//		})
//	})
//
// [Fence] does the same in a transaction of your own. Both need the table that [Migrate] creates, and no outbox.
//
// # Jobs that hold a lock
//
// [Mutex] and [Semaphore] make the Lock of an [outbox.Spec]. While that is busy, the job spends no attempt and no handler slot.
package bridge
