package telemetry_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/baggage"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/holdfast/holdfast/bridge"
	"github.com/holdfast/holdfast/internal/testserver"
	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/outbox/outboxtest"
	"github.com/holdfast/holdfast/outbox/sqlite"
	"github.com/holdfast/holdfast/telemetry"
)

type (
	job  = outbox.Job[string]
	spec = outbox.Spec[string]
)

func succeed(context.Context, *job) error { return nil }

func untilEnded(ctx context.Context, _ *job) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestEachAttemptIsLinkedToItsEnqueuer(t *testing.T) {
	s := newSite(t)
	var inside []trace.SpanContext
	ship := outbox.Define(s.box, spec{Name: "ship", MaxAttempts: 2, OnFailure: "refund"})
	ship.Handle(func(ctx context.Context, _ *job) error {
		inside = append(inside, trace.SpanContextFromContext(ctx))
		return errors.New("no")
	})
	outbox.Define(s.box, outbox.Spec[outbox.Failure[string]]{Name: "refund"}).
		Handle(func(context.Context, *outbox.Job[outbox.Failure[string]]) error { return nil })
	ctx, request := s.tracers.Tracer("test").Start(t.Context(), "request")
	must(ship.Enqueue(ctx, outbox.NoTx, "x", outbox.WithJobID("private\xff")))
	must(outboxtest.Finish(ctx, s.box))

	send, attempts := s.named("send ship")[0], s.named("process ship")
	assert.Equal(t, request.SpanContext(), send.Parent())
	assert.Equal(t, trace.SpanKindProducer, send.SpanKind())
	assert.Equal(t, "1", attributesOf(send)["messaging.message.id"])
	require.Len(t, attempts, 2)
	assert.Equal(t, []trace.SpanContext{attempts[0].SpanContext(), attempts[1].SpanContext()}, inside)
	for _, span := range append(attempts, s.named("process refund")[0]) {
		require.Len(t, span.Links(), 1)
		assert.Equal(t, send.SpanContext().WithRemote(true), span.Links()[0].SpanContext)
		assert.False(t, span.Parent().IsValid())
		assert.Equal(t, trace.SpanKindConsumer, span.SpanKind())
	}
	assert.Equal(t, map[string]string{
		"messaging.system": "holdfast", queue: "ship", "messaging.operation.name": "process", "messaging.operation.type": "process",
		"messaging.message.id": "1", "holdfast.job.id": "private\uFFFD", "holdfast.job.attempt": "2", "holdfast.job.priority": "0",
		outcome: "failed", "error.type": "*errors.errorString",
	}, attributesOf(attempts[1]))
	assert.True(t, utf8.ValidString(s.spanText()))
	assert.NotContains(t, s.metricText(), "private")
}

func TestOutcomesAgreeWithTheOutboxAndQuoteNothing(t *testing.T) {
	leak := &fs.PathError{Path: "secret", Err: errors.New("secret")}
	returns := func(err error) func(context.Context, *job) error {
		return func(context.Context, *job) error { return err }
	}
	delayed, failed := outbox.Stats{Delayed: 1}, outbox.Stats{Failed: 1}
	for name, c := range map[string]struct {
		handler func(context.Context, *job) error
		want    string
		stats   outbox.Stats
	}{
		"nil":           {succeed, "completed", outbox.Stats{Completed: 1}},
		"error":         {returns(fmt.Errorf("secret: %w", leak)), "retrying *fs.PathError", delayed},
		"RetryAfter":    {returns(outbox.RetryAfter(time.Hour, leak)), "retrying *fs.PathError", delayed},
		"Permanent":     {returns(fmt.Errorf("so: %w", outbox.Permanent(leak))), "failed *fs.PathError", failed},
		"Snooze":        {returns(outbox.Snooze(time.Hour + 1)), "snoozed", delayed},
		"endless":       {returns(outbox.Snooze(1<<63 - 1)), "snoozed", delayed},
		"joined Snooze": {returns(errors.Join(leak, outbox.Snooze(time.Hour))), "snoozed", delayed},
		"like a Snooze": {returns(outbox.RetryAfter(time.Hour, errors.New("snoozed for 1h0m0s"))), "retrying *errors.errorString", delayed},
		"over a Snooze": {returns(outbox.Permanent(outbox.Snooze(time.Hour))), "failed *errors.errorString", failed},
		"own cancel":    {returns(context.Canceled), "retrying *errors.errorString", delayed},
		"nil pointer":   {returns((*fs.PathError)(nil)), "retrying *fs.PathError", delayed},
		"timeout":       {untilEnded, "retrying timeout", delayed},
		"panic":         {func(_ context.Context, j *job) error { panic(j.Payload) }, "retrying panic", delayed},
		"Goexit":        {func(context.Context, *job) error { runtime.Goexit(); return nil }, "retrying panic", delayed},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			d := outbox.Define(s.box, spec{Name: "n", Timeout: 50 * time.Millisecond, Backoff: outbox.Exponential(time.Hour, time.Hour)})
			d.Handle(c.handler)
			must(d.Enqueue(t.Context(), outbox.NoTx, "secret"))
			must(s.box.Drain(t.Context()))

			assert.Equal(t, c.stats, must(s.box.Stats(t.Context()))["n"])
			assert.Equal(t, counts{c.want: 1}, s.by(processed, outcome, "error.type"))
			assert.Equal(t, strings.Contains(c.want, " "), s.named("process n")[0].Status().Code == codes.Error)
			assert.NotContains(t, s.spanText()+s.metricText(), "secret")
		})
	}
}

func TestAShutdownOrACancelIsNoFailureButALostLockIs(t *testing.T) {
	s, ctx := newSite(t), t.Context()
	m := newLocker(t, testserver.Use(t)(testserver.StartEmbedded()).URL()).Mutex("m")
	plain := outbox.Define(s.box, spec{Name: "plain"})
	locked := outbox.Define(s.box, spec{Name: "locked", MaxAttempts: 1, Lock: func(string) outbox.Lock { return bridge.Mutex(m) }})
	plain.Handle(untilEnded)
	locked.Handle(untilEnded)
	results := must(plain.EnqueueMany(ctx, outbox.NoTx, []string{"a", "b"}))
	must(locked.Enqueue(ctx, outbox.NoTx, "c"))
	require.NoError(t, s.box.Start(ctx))
	s.await(t, counts{"plain": 2, "locked": 1}, lag, queue)

	must(s.box.Cancel(ctx, results[0].ID))
	require.NoError(t, m.Reset(ctx))
	s.await(t, counts{"cancelled": 1, "failed lock_lost": 1}, processed, outcome, "error.type")
	over, cancel := context.WithCancel(ctx)
	cancel()
	require.ErrorIs(t, s.box.Close(over), context.Canceled)
	s.await(t, counts{"cancelled": 1, "failed lock_lost": 1, "interrupted": 1}, processed, outcome, "error.type")
	for _, span := range s.named("process plain") {
		assert.Equal(t, codes.Unset, span.Status().Code)
	}
}

func TestEnqueuesAreCountedByOutcome(t *testing.T) {
	s, ctx := newSite(t), t.Context()
	d := outbox.Define(s.box, spec{Name: "n", JobID: func(id string) string { return id }})
	must(d.EnqueueMany(ctx, outbox.NoTx, []string{"a", "b", "a"}))
	must(d.EnqueueMany(ctx, outbox.NoTx, nil))
	tx := must(s.db.BeginTx(ctx, nil))
	require.NoError(t, tx.Rollback())
	_, err := d.Enqueue(ctx, outbox.SQLTx(tx), "c")
	require.Error(t, err)

	assert.Equal(t, counts{"n added": 2, "n duplicate": 1, "n failed": 1}, s.by(sent, queue, outcome))
	spans := s.named("send n")
	require.Len(t, spans, 3)
	assert.Equal(t, "3", attributesOf(spans[0])["messaging.batch.message_count"])
	assert.Equal(t, []codes.Code{codes.Unset, codes.Error}, []codes.Code{spans[0].Status().Code, spans[2].Status().Code})
}

func TestLagCountsFromWhenTheJobCouldHaveStarted(t *testing.T) {
	for name, c := range map[string]struct {
		option outbox.EnqueueOption
		change string
		want   float64
	}{
		"an hour late":       {nil, "due_at = due_at - 3600e6, created_at = created_at - 3600e6", 3600},
		"after a long delay": {nil, "created_at = created_at - 3600e6", 0},
		"dated in the past":  {outbox.WithRunAt(time.Unix(1e9, 0)), "id = id", 0},
		"a clock ahead":      {nil, "created_at = created_at + 3600e6", 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			d := outbox.Define(s.box, spec{Name: "n"})
			d.Handle(succeed)
			must(d.Enqueue(t.Context(), outbox.NoTx, "", c.option))
			must(s.db.ExecContext(t.Context(), "UPDATE holdfast_jobs SET "+c.change))
			must(s.box.Drain(t.Context()))
			assert.Equal(t, counts{"n": 1}, s.by(lag, queue))
			assert.GreaterOrEqual(t, s.sum(lag), c.want*0.999)
			assert.Less(t, s.sum(lag), c.want+long.Seconds())
		})
	}
}

func TestTracingNeverGetsAJobRefused(t *testing.T) {
	for name, c := range map[string]struct {
		baggage, metadata, wantBaggage, wantLinks int
	}{
		"room for all":       {100, 100, 100, 1},
		"room for the trace": {4000, 6000, 0, 1},
		"no room":            {100, outbox.MaxMetadataBytes - 20, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, telemetry.WithPropagator(propagation.NewCompositeTextMapPropagator(propagation.TraceContext{}, propagation.Baggage{})))
			d := outbox.Define(s.box, spec{Name: "n"})
			d.Handle(func(ctx context.Context, j *job) error {
				assert.Len(t, j.Metadata["own"], c.metadata)
				assert.Len(t, baggage.FromContext(ctx).Member("b").Value(), c.wantBaggage)
				return nil
			})
			ctx := baggage.ContextWithBaggage(t.Context(), must(baggage.Parse("b="+strings.Repeat("x", c.baggage))))
			must(d.Enqueue(ctx, outbox.NoTx, "", outbox.WithMetadata(outbox.Metadata{"own": strings.Repeat("x", c.metadata)})))
			must(s.box.Drain(t.Context()))
			assert.Len(t, s.named("process n")[0].Links(), c.wantLinks)
		})
	}
}

func TestATraceInTheCallersMetadataIsLinkedToTheSend(t *testing.T) {
	s := newSite(t)
	d := outbox.Define(s.box, spec{Name: "n"})
	d.Handle(succeed)
	const traceID = "4bf92f3577b34da6a3ce929d0e0e4736"
	must(d.Enqueue(t.Context(), outbox.NoTx, "", outbox.WithMetadata(outbox.Metadata{"traceparent": "00-" + traceID + "-00f067aa0ba902b7-01", "tracestate": "a=b"})))
	must(d.Enqueue(t.Context(), outbox.NoTx, "", outbox.WithDelay(time.Hour), outbox.WithMetadata(outbox.Metadata{"traceparent": "nonsense"})))
	must(s.box.Drain(t.Context()))
	sends := s.named("send n")
	assert.Equal(t, traceID, sends[0].Links()[0].SpanContext.TraceID().String())
	assert.Empty(t, sends[1].Links())
	assert.Equal(t, sends[0].SpanContext().WithRemote(true), s.named("process n")[0].Links()[0].SpanContext)
}

func TestBaggageLeavesRoomForLaterMiddleware(t *testing.T) {
	s := newSite(t)
	options := s.options(telemetry.WithPropagator(propagation.NewCompositeTextMapPropagator(propagation.TraceContext{}, propagation.Baggage{})))
	box := outbox.New(sqlite.New(s.db), telemetry.Enqueues(options...),
		outbox.WithEnqueueMiddleware(func(ctx context.Context, call *outbox.EnqueueCall, next func(context.Context) error) error {
			call.Metadata["later"] = strings.Repeat("x", 4000)
			return next(ctx)
		}))
	defer box.Close(t.Context())
	d := outbox.Define(box, spec{Name: "n"})
	for size := 250; size < outbox.MaxMetadataBytes; size += 250 {
		half := strings.Repeat("x", size/2) // a member has a limit of its own
		ctx := baggage.ContextWithBaggage(t.Context(), must(baggage.Parse("a="+half+",b="+half)))
		result, err := d.Enqueue(ctx, outbox.NoTx, "")
		require.NoError(t, err, "with %d bytes of baggage", size)
		metadata := must(box.Job(ctx, result.ID)).Metadata
		assert.Contains(t, metadata, "traceparent")
		assert.Equal(t, size <= 4000, metadata["baggage"] != "", size)
	}
}
