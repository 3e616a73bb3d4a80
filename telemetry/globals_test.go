package telemetry_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/baggage"
	"go.opentelemetry.io/otel/propagation"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/example"
	"github.com/holdfast/holdfast/internal/testserver"
	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/outbox/sqlite"
	"github.com/holdfast/holdfast/telemetry"
)

// playRole is a program that sets OpenTelemetry's globals only after it has set up holdfast. It enqueues in the database at path.
func playRole(path string) {
	ctx, b := context.Background(), newBackend()
	f := must(holdfast.Open(ctx, example.Redis(), telemetry.Locks()))
	box := outbox.New(sqlite.New(must(openDB(path))), telemetry.Enqueues())
	defer telemetry.WatchQueues(box)()
	early := must(f.Mutex("early").Lock(ctx))

	otel.SetMeterProvider(b.meters)
	otel.SetTracerProvider(b.tracers)
	example.Check(early.Release(ctx))
	must(f.Mutex("late").Lock(ctx))
	ctx = baggage.ContextWithBaggage(ctx, must(baggage.Parse("user=ann")))
	must(outbox.Define(box, spec{Name: "bare"}).Enqueue(ctx, outbox.NoTx, ""))
	otel.SetTextMapPropagator(propagation.Baggage{})
	must(outbox.Define(box, spec{Name: "laden"}).Enqueue(ctx, outbox.NoTx, ""))

	for len(b.by(depth)) == 0 { //nolint:revive // a slow first count shows in a later collection
	}
	fmt.Println(b.by(held), b.by(sent), b.by(depth))
	for _, name := range []string{"bare", "laden"} {
		fmt.Println(b.named("send " + name)[0].SpanContext().SpanID())
	}
}

func TestGlobalsAndLinksAcrossProcesses(t *testing.T) {
	s := newSite(t)
	child := testserver.Spawn(t, s.path)
	child.Expect("map[:1] map[:2] map[:2]")
	for _, c := range []struct{ name, baggage string }{{"bare", ""}, {"laden", "user=ann"}} {
		outbox.Define(s.box, spec{Name: c.name}).Handle(func(_ context.Context, j *job) error {
			assert.Equal(t, c.baggage, j.Metadata["baggage"])
			return nil
		})
		must(s.box.Drain(t.Context()))
		links := s.named("process " + c.name)[0].Links()
		require.Len(t, links, 1)
		assert.Equal(t, child.Line(), links[0].SpanContext.SpanID().String())
	}
}
