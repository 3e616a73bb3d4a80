package telemetry_test

import (
	"context"
	"fmt"
	"strings"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/example"
	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/outbox/sqlite"
	"github.com/holdfast/holdfast/telemetry"
)

func ExampleLocks() {
	ctx, reader := context.Background(), sdkmetric.NewManualReader()
	f, err := holdfast.Open(ctx, example.Redis(), telemetry.Locks(
		telemetry.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))), // or else the global one
		telemetry.WithLockLabel(func(name string) string { return strings.Split(name, ":")[0] })))
	example.Check(err)
	defer f.Close()
	for _, name := range []string{"invoice:41", "invoice:42"} {
		example.Check(f.Mutex(name).Do(ctx, func(context.Context) error { return nil }))
	}

	var collected metricdata.ResourceMetrics
	example.Check(reader.Collect(ctx, &collected))
	for _, m := range collected.ScopeMetrics[0].Metrics {
		if histogram, ok := m.Data.(metricdata.Histogram[float64]); ok {
			label, _ := histogram.DataPoints[0].Attributes.Value("holdfast.lock.label")
			fmt.Println(m.Name, label.AsString(), histogram.DataPoints[0].Count)
		}
	}
	// Unordered output:
	// holdfast.lock.wait.duration invoice 2
	// holdfast.lock.hold.duration invoice 2
}

func ExampleHandlers() {
	ctx, recorder := context.Background(), tracetest.NewSpanRecorder()
	provider := telemetry.WithTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))) // or else the global one
	db, remove := example.SQLite()
	defer remove()
	box := outbox.New(sqlite.New(db), telemetry.Enqueues(provider), telemetry.Handlers(provider))
	defer telemetry.WatchQueues(box)()
	example.Check(box.Migrate(ctx))

	ship := outbox.Define(box, outbox.Spec[string]{Name: "ship"})
	ship.Handle(func(context.Context, *outbox.Job[string]) error { return nil })
	_, err := ship.Enqueue(ctx, outbox.NoTx, "order 42")
	example.Check(err)
	_, err = box.Drain(ctx)
	example.Check(err)

	send, process := recorder.Ended()[0], recorder.Ended()[1]
	fmt.Println(process.Name(), "links to", send.Name()+":", process.Links()[0].SpanContext.SpanID() == send.SpanContext().SpanID())
	// Output: process ship links to send ship: true
}
