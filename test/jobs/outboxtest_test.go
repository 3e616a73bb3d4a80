package jobs_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testdb"
	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/outbox/outboxtest"
)

func TestEnqueuedShowsWhatATransactionAdded(t *testing.T) {
	each(t, func(e env) {
		box := e.box()
		d := outbox.Define(box, keyed)
		e.enqueue(d, key(0))
		add := func(ctx context.Context, tx outbox.Tx) error {
			_, err := d.EnqueueMany(ctx, tx, []task{key(1, "k"), key(2)},
				outbox.WithDelay(time.Hour), outbox.WithPriority(outbox.Low), outbox.WithMetadata(outbox.Metadata{"a": "b"}))
			return err
		}
		check := func(ctx context.Context, tx outbox.Tx) error {
			added, err := outboxtest.Enqueued(ctx, d, tx, func() error { return add(ctx, tx) })
			require.NoError(e, err)
			require.Len(e, added, 2)
			assert.Equal(e, outboxtest.Job[task]{
				Payload: key(1, "k"), ID: added[0].ID, MutexKeys: []string{"k"}, Priority: outbox.Low, Metadata: outbox.Metadata{"a": "b"}, Delay: time.Hour,
			}, added[0])
			return nil
		}
		require.NoError(e, e.inTx(check))
		require.NoError(e, check(e.ctx, outbox.NoTx))
		tx := e.begin()
		require.NoError(e, check(e.ctx, outbox.SQLTx(tx)))
		require.NoError(e, tx.Rollback())

		declined := errors.New("declined")
		added, err := outboxtest.Enqueued(e.ctx, d, outbox.NoTx, func() error {
			return e.inTx(func(ctx context.Context, tx outbox.Tx) error { return errors.Join(add(ctx, tx), declined) })
		})
		assert.ErrorIs(e, err, declined)
		assert.Empty(e, added)
	})
}

func TestDelaysRetriesAndRatesRunWithoutWaiting(t *testing.T) {
	each(t, func(e env) {
		box := e.box()
		d := outbox.Define(box, spec{Name: "plain", MaxAttempts: 3, Backoff: outbox.Fixed(2 * time.Hour), ClusterRate: outbox.Rate{Jobs: 1, Per: time.Minute}})
		ran := make(chan *job, 10)
		d.Handle(func(_ context.Context, j *job) error {
			if ran <- j; j.Payload.N == 1 {
				return errors.New("no")
			}
			return nil
		})
		e.enqueue(d, key(0), outbox.WithDelay(time.Hour))
		e.enqueue(d, key(1), outbox.WithDelay(2*time.Hour))
		e.enqueue(d, key(2), outbox.WithDelay(5*time.Hour))
		e.enqueue(outbox.Define(box, keyed), task{}, outbox.WithDelay(time.Minute)) // which has no handler

		require.NoError(e, outboxtest.Advance(e.ctx, box, 50*time.Minute))
		e.drain(box, 0, 0)
		require.NoError(e, outboxtest.Advance(e.ctx, box, 10*time.Minute))
		e.drain(box, 1, 0)
		counts, err := outboxtest.Finish(e.ctx, box)
		require.NoError(e, err)
		assert.Equal(e, outbox.Counts{Completed: 1, Failed: 1}, counts)
		assert.Equal(e, []int{0, 1, 1, 2, 1}, inOrder(ran))
	})
}

func TestPendingReadsBytesWhateverTheTransactionsSettings(t *testing.T) {
	each(t, func(e env) {
		e = e.with("default_query_exec_mode=simple_protocol")
		d := outbox.Define(e.box(), keyed)
		e.enqueue(d, key(0, "é"))
		tx := e.begin()
		_, err := tx.ExecContext(e.ctx, "SET LOCAL bytea_output = escape")
		require.NoError(e, err)
		pending, err := outboxtest.Pending(e.ctx, d, outbox.SQLTx(tx))
		require.NoError(e, err)
		assert.Equal(e, key(0, "é"), pending[0].Payload)
		var setting string
		require.NoError(e, tx.QueryRowContext(e.ctx, "SHOW bytea_output").Scan(&setting))
		assert.Equal(e, "escape", setting)
	}, testdb.Postgres)
}
