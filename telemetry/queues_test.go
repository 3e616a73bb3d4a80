package telemetry_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"

	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/telemetry"
)

const state = "holdfast.job.state"

func TestDepthAndAgeAreOptInAndCached(t *testing.T) {
	s, ctx := newSite(t), t.Context()
	d, keyed := outbox.Define(s.box, spec{Name: "n"}), outbox.Define(s.box, spec{
		Name: "keyed", Timeout: time.Hour, MutexKeys: func(string) []string { return []string{"k"} },
	})
	must(d.EnqueueMany(ctx, outbox.NoTx, []string{"a", "b"}))
	must(s.db.ExecContext(ctx, "UPDATE holdfast_jobs SET due_at = due_at - 3600e6"))
	must(d.Enqueue(ctx, outbox.NoTx, "c", outbox.WithDelay(time.Hour)))
	must(keyed.EnqueueMany(ctx, outbox.NoTx, []string{"a", "b", "c", "d"}))
	keyed.Handle(func(context.Context, *job) error { <-ctx.Done(); return nil })
	require.NoError(t, s.box.Start(ctx))
	require.Eventually(t, func() bool { return must(s.box.Stats(ctx))["keyed"].Parked == 3 }, long, 5*time.Millisecond)
	assert.Empty(t, s.by(depth))

	stop := telemetry.WatchQueues(s.box, s.options(telemetry.WithStatsInterval(time.Hour))...)
	defer stop()
	want := counts{"n due": 2, "n delayed": 1, "keyed running": 1, "keyed parked": 3}
	s.await(t, want, depth, queue, state)
	assert.InDelta(t, 3600, s.by(oldest, queue)["n"], long.Seconds())
	must(d.Enqueue(ctx, outbox.NoTx, "d"))
	assert.Equal(t, want, s.by(depth, queue, state))
	stop()
	assert.Empty(t, s.by(depth))
}

func TestAnOutageNeitherHangsNorFailsACollection(t *testing.T) {
	troubles := make(chan error, 1)
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		select {
		case troubles <- err:
		default:
		}
	}))
	telemetry.WatchQueues(nil)()
	require.ErrorContains(t, <-troubles, "nil")

	s, ctx := newSite(t), t.Context()
	d := outbox.Define(s.box, spec{Name: "n"})
	must(d.Enqueue(ctx, outbox.NoTx, ""))
	stop := telemetry.WatchQueues(s.box, s.options(telemetry.WithStatsInterval(0))...)
	defer stop()
	s.await(t, counts{"due": 1}, depth, state)

	must(s.db.ExecContext(ctx, "ALTER TABLE holdfast_history RENAME TO away"))
	s.await(t, counts{}, depth, state)
	require.ErrorContains(t, <-troubles, "cannot count the jobs")
	assert.Equal(t, counts{"": 1}, s.by(sent))
	must(s.db.ExecContext(ctx, "ALTER TABLE away RENAME TO holdfast_history"))
	s.await(t, counts{"due": 1}, depth, state)

	// With the pool's one connection taken, a count hangs.
	s.db.SetMaxOpenConns(1)
	defer must(s.db.Conn(ctx)).Close()
	began, waits := time.Now(), s.db.Stats().WaitCount
	for range 50 {
		assert.Equal(t, counts{"due": 1}, s.by(depth, state))
	}
	assert.LessOrEqual(t, s.db.Stats().WaitCount-waits, int64(1), "counts do not pile up")
	stop()
	assert.Less(t, time.Since(began), 20*time.Second)
}
