package telemetry

import (
	"slices"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// Option adjusts what is reported, and where. Each function ignores those that do not concern it, so one list serves all.
type Option func(*config)

type config struct {
	meters        metric.MeterProvider
	tracers       trace.TracerProvider
	propagator    propagation.TextMapPropagator // or nil
	common        []attribute.KeyValue
	lockLabel     func(name string) string // or nil
	statsInterval time.Duration
}

// WithMeterProvider takes the place of the global meter provider.
func WithMeterProvider(p metric.MeterProvider) Option { return func(c *config) { c.meters = p } }

// WithTracerProvider takes the place of the global tracer provider.
func WithTracerProvider(p trace.TracerProvider) Option { return func(c *config) { c.tracers = p } }

// WithPropagator sets how a trace's context travels in a job's metadata. The default
// is W3C Trace Context, together with the global propagator if there is one.
func WithPropagator(p propagation.TextMapPropagator) Option {
	return func(c *config) { c.propagator = p }
}

// WithAttributes adds attributes to all metrics and spans, such as one that tells two outboxes apart.
func WithAttributes(attributes ...attribute.KeyValue) Option {
	return func(c *config) { c.common = append(c.common, attributes...) }
}

// WithLockLabel gives the metrics of locks the attribute holdfast.lock.label, unless label returns "". Each value
// makes new series, so map many names to few, as "invoice:42" to "invoice". label must be safe for concurrent use.
func WithLockLabel(label func(name string) string) Option {
	return func(c *config) { c.lockLabel = label }
}

// WithStatsInterval sets how long WatchQueues reuses a count of the jobs, 10 seconds by default.
// With zero or less, each collection counts anew.
func WithStatsInterval(d time.Duration) Option { return func(c *config) { c.statsInterval = d } }

func newConfig(options []Option) config {
	c := config{statsInterval: 10 * time.Second}
	for _, option := range options {
		if option != nil {
			option(&c)
		}
	}
	if c.meters == nil {
		c.meters = otel.GetMeterProvider()
	}
	if c.tracers == nil {
		c.tracers = otel.GetTracerProvider()
	}
	return c
}

const scope = "github.com/holdfast/holdfast/telemetry"

func (c *config) meter() metric.Meter { return c.meters.Meter(scope) }

func (c *config) tracer() trace.Tracer { return c.tracers.Tracer(scope) }

// with returns a new list of the common attributes and the given ones.
func (c *config) with(attributes ...attribute.KeyValue) []attribute.KeyValue {
	return slices.Concat(c.common, attributes)
}
