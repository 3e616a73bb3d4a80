package telemetry_test

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.uber.org/goleak"

	"github.com/holdfast/holdfast/internal/testserver"
	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/outbox/sqlite"
	"github.com/holdfast/holdfast/telemetry"
)

func TestMain(m *testing.M) {
	logging.Disable()
	if role := os.Getenv(testserver.RoleVariable); role != "" {
		playRole(role)
		return
	}
	// The examples' embedded servers end with the program.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction(testserver.Redialler),
		goleak.IgnoreAnyFunction("github.com/alicebob/miniredis/v2/server.(*Server).serve"))
}

const (
	waitTime  = "holdfast.lock.wait.duration"
	holdTime  = "holdfast.lock.hold.duration"
	lost      = "holdfast.lock.lost"
	waiting   = "holdfast.lock.waiting"
	held      = "holdfast.lock.held"
	sent      = "messaging.client.sent.messages"
	processed = "messaging.process.duration"
	lag       = "holdfast.job.lag"
	depth     = "holdfast.queue.depth"
	oldest    = "holdfast.queue.oldest_due.age"

	outcome = "holdfast.outcome"
	kind    = "holdfast.lock.kind"
	queue   = "messaging.destination.name"

	long = 30 * time.Second
)

// backend is the SDK, with all that it is given kept in memory.
type backend struct {
	reader  *sdkmetric.ManualReader
	spans   *tracetest.SpanRecorder
	meters  *sdkmetric.MeterProvider
	tracers *sdktrace.TracerProvider
}

func newBackend() *backend {
	b := &backend{reader: sdkmetric.NewManualReader(), spans: tracetest.NewSpanRecorder()}
	b.meters = sdkmetric.NewMeterProvider(sdkmetric.WithReader(b.reader))
	b.tracers = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(b.spans))
	return b
}

func (b *backend) options(more ...telemetry.Option) []telemetry.Option {
	return append([]telemetry.Option{telemetry.WithMeterProvider(b.meters), telemetry.WithTracerProvider(b.tracers)}, more...)
}

// point is one series. A histogram's value is its count.
type point struct {
	labels     attribute.Set
	value, sum float64
}

func (b *backend) collect(ctx context.Context) map[string][]point {
	var collected metricdata.ResourceMetrics
	if err := b.reader.Collect(ctx, &collected); err != nil {
		panic(err)
	}
	all := map[string][]point{}
	for _, scope := range collected.ScopeMetrics {
		for _, m := range scope.Metrics {
			switch data := m.Data.(type) {
			case metricdata.Sum[int64]:
				all[m.Name] = points(data.DataPoints)
			case metricdata.Gauge[int64]:
				all[m.Name] = points(data.DataPoints)
			case metricdata.Gauge[float64]:
				all[m.Name] = points(data.DataPoints)
			case metricdata.Histogram[float64]:
				for _, p := range data.DataPoints {
					all[m.Name] = append(all[m.Name], point{p.Attributes, float64(p.Count), p.Sum})
				}
			}
		}
	}
	return all
}

func points[N int64 | float64](data []metricdata.DataPoint[N]) (all []point) {
	for _, p := range data {
		all = append(all, point{p.Attributes, float64(p.Value), float64(p.Value)})
	}
	return all
}

type counts = map[string]int

// by adds up a metric by the values of some labels, and leaves out what comes to 0.
func (b *backend) by(metric string, keys ...attribute.Key) counts {
	totals := counts{}
	for _, p := range b.collect(context.Background())[metric] {
		var values []string
		for _, key := range keys {
			if value, ok := p.labels.Value(key); ok {
				values = append(values, value.AsString())
			}
		}
		if p.value != 0 {
			totals[strings.Join(values, " ")] += int(p.value)
		}
	}
	return totals
}

func (b *backend) sum(metric string) (sum float64) {
	for _, p := range b.collect(context.Background())[metric] {
		sum += p.sum
	}
	return sum
}

func (b *backend) await(t *testing.T, want counts, metric string, keys ...attribute.Key) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) { assert.Equal(c, want, b.by(metric, keys...)) }, long, 5*time.Millisecond)
}

func (b *backend) named(name string) (found []sdktrace.ReadOnlySpan) {
	for _, span := range b.spans.Ended() {
		if span.Name() == name {
			found = append(found, span)
		}
	}
	return found
}

func attributesOf(span sdktrace.ReadOnlySpan) map[string]string {
	all := map[string]string{}
	for _, a := range span.Attributes() {
		all[string(a.Key)] = fmt.Sprint(a.Value.AsInterface())
	}
	return all
}

// metricText and spanText return all text that an export would have.
func (b *backend) metricText() (text string) {
	for _, series := range b.collect(context.Background()) {
		for _, p := range series {
			for _, label := range p.labels.ToSlice() {
				text += fmt.Sprintln(label.Key, label.Value.AsInterface())
			}
		}
	}
	return text
}

func (b *backend) spanText() (text string) {
	for _, span := range b.spans.Ended() {
		text += fmt.Sprintln(span.Name(), span.Status(), attributesOf(span))
		for _, event := range span.Events() {
			for _, a := range event.Attributes {
				text += fmt.Sprintln(event.Name, a.Value.AsInterface())
			}
		}
	}
	return text
}

func openDB(path string) (*sql.DB, error) {
	return sql.Open("sqlite", path+"?_pragma=journal_mode(WAL)&_pragma=synchronous(OFF)&_pragma=busy_timeout(30000)&_txlock=immediate")
}

// site is an outbox with telemetry.
type site struct {
	*backend
	box  *outbox.Box
	db   *sql.DB
	path string
}

func newSite(t *testing.T, options ...telemetry.Option) *site {
	s := &site{backend: newBackend(), path: filepath.Join(t.TempDir(), "jobs.db")}
	var err error
	s.db, err = openDB(s.path)
	require.NoError(t, err)
	s.box = outbox.New(sqlite.New(s.db), telemetry.Enqueues(s.options(options...)...), telemetry.Handlers(s.options(options...)...),
		outbox.WithLogger(slog.New(slog.DiscardHandler)), outbox.WithPollInterval(20*time.Millisecond))
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), long)
		defer cancel()
		assert.NoError(t, s.box.Close(ctx))
		assert.NoError(t, s.db.Close())
	})
	require.NoError(t, s.box.Migrate(t.Context()))
	return s
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
