package telemetry

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.44.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/waitqueue"
)

// Locks has a factory report waits, holds and lost leases, with a span for each acquire.
func Locks(options ...Option) holdfast.FactoryOption {
	c := newConfig(options)
	meter := c.meter()
	return holdfast.WithTracer(&locks{
		config: c,
		spans:  c.tracer(),
		wait:   seconds(meter, "holdfast.lock.wait.duration", "Time from asking for a lock to the answer."),
		hold:   seconds(meter, "holdfast.lock.hold.duration", "Time from a grant to the end of its lease."),
		lost: reported(meter.Int64Counter("holdfast.lock.lost",
			metric.WithUnit("{lease}"), metric.WithDescription("Leases that ended without their holder's release."))),
		waiting: reported(meter.Int64UpDownCounter("holdfast.lock.waiting",
			metric.WithUnit("{caller}"), metric.WithDescription("Callers in this process that wait for a lock."))),
		held: reported(meter.Int64UpDownCounter("holdfast.lock.held",
			metric.WithUnit("{lease}"), metric.WithDescription("Leases that this process holds."))),
	})
}

// locks is a holdfast.Tracer.
type locks struct {
	config
	spans         trace.Tracer
	wait, hold    metric.Float64Histogram
	lost          metric.Int64Counter
	waiting, held metric.Int64UpDownCounter

	known     sync.Map // from series to *labels
	knownSize atomic.Int32
}

// acquire is one call, and then its lease.
type acquire struct {
	series
	span  trace.Span
	since time.Time
	// counted says that it is in waiting, and later in held. A global provider that
	// is set meanwhile must not see it leave, or the count would stay too low for ever.
	counted bool
}

type acquireKey struct{}

func acquireOf(ctx context.Context) *acquire {
	a, _ := ctx.Value(acquireKey{}).(*acquire)
	return a
}

func (l *locks) AcquireStart(ctx context.Context, call holdfast.Acquisition) context.Context {
	a := &acquire{series: series{kind: call.Kind}, since: time.Now()}
	if l.lockLabel != nil {
		a.label = l.lockLabel(call.Name)
	}
	labels := l.labels(a.series)
	if ctx, a.span = l.spans.Start(ctx, labels.spanName, labels.start...); a.span.IsRecording() {
		a.span.SetAttributes(text(keyLockName, call.Name), keyLockPriority.Int(int(call.Priority)), keyLockTry.Bool(call.Try))
		if call.Mode != "" {
			a.span.SetAttributes(text(keyLockMode, string(call.Mode)))
		}
	}
	if a.counted = !call.Try && l.waiting.Enabled(ctx); a.counted {
		l.waiting.Add(ctx, 1, labels.add...)
	}
	return context.WithValue(ctx, acquireKey{}, a)
}

func (l *locks) AcquireEnd(ctx context.Context, lease *holdfast.Lease, err error) {
	a, now := acquireOf(ctx), time.Now()
	defer a.span.End()
	outcome, failed := waitOutcome(err)
	l.wait.Record(ctx, now.Sub(a.since).Seconds(), l.labels(a.ending(outcome)).record...)
	labels := l.labels(a.series)
	if a.counted {
		l.waiting.Add(ctx, -1, labels.add...)
	}
	if a.since, a.counted = now, err == nil && l.held.Enabled(ctx); a.counted {
		l.held.Add(ctx, 1, labels.add...)
	}

	switch {
	case !a.span.IsRecording():
	case err == nil:
		a.span.SetAttributes(keyOutcome.String(outcome), keyLockToken.Int64(lease.Token()))
	case failed:
		a.span.SetAttributes(keyOutcome.String(outcome), semconv.ErrorTypeKey.String(outcome))
		a.span.SetStatus(codes.Error, outcome)
	default:
		a.span.SetAttributes(keyOutcome.String(outcome))
	}
}

func (l *locks) LeaseEnd(ctx context.Context, loss error) {
	a, outcome := acquireOf(ctx), "released"
	if loss != nil {
		outcome = waitqueue.LossReason(loss)
		l.lost.Add(ctx, 1, l.labels(a.ending(outcome)).add...)
	}
	l.hold.Record(ctx, time.Since(a.since).Seconds(), l.labels(a.ending(outcome)).record...)
	if a.counted {
		l.held.Add(ctx, -1, l.labels(a.series).add...)
	}
}

// waitOutcome goes by rank, as one error can match several: a wait that times out is also busy, or unavailable.
func waitOutcome(err error) (outcome string, failed bool) {
	switch {
	case err == nil:
		return "granted", false
	case errors.Is(err, context.Canceled):
		return "cancelled", false
	case errors.Is(err, holdfast.ErrClosed):
		return "closed", false
	case errors.Is(err, holdfast.ErrUnavailable):
		return "unavailable", true
	case errors.Is(err, context.DeadlineExceeded):
		return "timeout", false
	case errors.Is(err, holdfast.ErrBusy):
		return "busy", false
	}
	return "refused", true
}

// series is what a measurement is labelled with.
type series struct {
	kind           waitqueue.Kind
	label, outcome string // or ""
}

func (s series) ending(outcome string) series {
	s.outcome = outcome
	return s
}

// labels is a series in the forms that OpenTelemetry takes, which cost more to make than to use.
type labels struct {
	add      []metric.AddOption
	record   []metric.RecordOption
	start    []trace.SpanStartOption
	spanName string
}

// mostKnown bounds the memory that a label with too many values can take.
const mostKnown = 2000

func (l *locks) labels(s series) *labels {
	found, _ := l.known.Load(s)
	if known, ok := found.(*labels); ok {
		return known
	}
	attributes := l.with(keyLockKind.String(string(s.kind)))
	if s.label != "" {
		attributes = append(attributes, text(keyLockLabel, s.label))
	}
	if s.outcome != "" {
		attributes = append(attributes, keyOutcome.String(s.outcome))
	}
	set := attribute.NewSet(attributes...)
	made := &labels{
		add:      []metric.AddOption{metric.WithAttributeSet(set)},
		record:   []metric.RecordOption{metric.WithAttributeSet(set)},
		start:    []trace.SpanStartOption{trace.WithAttributes(set.ToSlice()...)},
		spanName: "acquire " + string(s.kind),
	}
	if l.knownSize.Load() < mostKnown {
		l.knownSize.Add(1)
		l.known.Store(s, made)
	}
	return made
}
