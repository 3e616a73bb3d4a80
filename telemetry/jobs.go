package telemetry

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.44.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/holdfast/holdfast/outbox"
)

// Enqueues has a Box count the jobs that it enqueues, with a span for each call. The span's context goes with the jobs.
func Enqueues(options ...Option) outbox.Option {
	c := newConfig(options)
	p := &producer{config: c, spans: c.tracer(), sent: reported(c.meter().Int64Counter("messaging.client.sent.messages",
		metric.WithUnit("{message}"), metric.WithDescription("Number of messages producer attempted to send to the broker.")))}
	return outbox.WithEnqueueMiddleware(p.enqueue)
}

type producer struct {
	config
	spans trace.Tracer
	sent  metric.Int64Counter
}

func (p *producer) enqueue(ctx context.Context, call *outbox.EnqueueCall, next func(context.Context) error) error {
	labels := p.queue(call.Name, semconv.MessagingOperationName("send"), semconv.MessagingOperationTypeSend)
	_, given := p.extract(ctx, call.Metadata)
	ctx, span := p.spans.Start(ctx, "send "+call.Name, trace.WithSpanKind(trace.SpanKindProducer), trace.WithLinks(given...),
		trace.WithAttributes(labels...), trace.WithAttributes(keyJobPriority.Int(int(call.Priority))))
	defer func() { span.End() }() // deferred by itself, it would record a panic's text
	count := func(jobs int, outcome ...attribute.KeyValue) {
		if jobs > 0 {
			p.sent.Add(ctx, int64(jobs), metric.WithAttributes(slices.Concat(labels, outcome)...))
		}
	}
	if len(call.Payloads) != 1 {
		span.SetAttributes(semconv.MessagingBatchMessageCount(len(call.Payloads)))
	}

	p.inject(ctx, call.Metadata)
	if err := next(ctx); err != nil {
		count(len(call.Payloads), conclude(span, ending{outcome: "failed", errorType: errorType(err)})...)
		return err
	}
	added := 0
	for _, result := range call.Results {
		if !result.Duplicate {
			added++
		}
	}
	count(added, keyOutcome.String("added"))
	count(len(call.Results)-added, keyOutcome.String("duplicate"))
	if len(call.Results) == 1 {
		span.SetAttributes(messageID(call.Results[0].ID))
	}
	return nil
}

// Handlers has a Box report the lag and duration of its jobs, with a span for each attempt that is linked to the enqueuer's.
// Give it before other handler middleware, so that it sees the result that counts.
func Handlers(options ...Option) outbox.Option {
	c := newConfig(options)
	w := &consumer{
		config:   c,
		spans:    c.tracer(),
		lag:      seconds(c.meter(), "holdfast.job.lag", "Time from when a job was due to the start of its handler."),
		duration: seconds(c.meter(), "messaging.process.duration", "Duration of processing operation."),
	}
	return outbox.WithHandlerMiddleware(w.handle)
}

type consumer struct {
	config
	spans         trace.Tracer
	lag, duration metric.Float64Histogram
}

func (c *consumer) handle(ctx context.Context, job *outbox.Job[json.RawMessage], next func(context.Context) error) error {
	start := time.Now()
	labels := c.queue(job.Name, semconv.MessagingOperationName("process"), semconv.MessagingOperationTypeProcess)
	ctx, enqueuer := c.extract(ctx, job.Metadata)
	ctx, span := c.spans.Start(ctx, "process "+job.Name, trace.WithSpanKind(trace.SpanKindConsumer), trace.WithLinks(enqueuer...),
		trace.WithAttributes(labels...),
		trace.WithAttributes(messageID(job.ID), keyJobAttempt.Int(job.Attempt), keyJobPriority.Int(int(job.Priority))))
	if job.JobID != "" {
		span.SetAttributes(text(keyJobID, job.JobID))
	}
	c.lag.Record(ctx, job.Lag.Seconds(), metric.WithAttributes(c.queue(job.Name)...))

	end := failure(job, "panic") // unless next returns
	defer func() {
		c.duration.Record(ctx, time.Since(start).Seconds(), metric.WithAttributes(slices.Concat(labels, conclude(span, end))...))
		span.End()
	}()
	err := next(ctx)
	end = judge(ctx, job, err)
	return err
}

// conclude marks a span with how its work ended, and returns the same as labels.
func conclude(span trace.Span, end ending) []attribute.KeyValue {
	labels := []attribute.KeyValue{keyOutcome.String(end.outcome)}
	if end.errorType != "" {
		kind := text(semconv.ErrorTypeKey, end.errorType)
		labels = append(labels, kind)
		span.SetStatus(codes.Error, kind.Value.AsString())
	}
	span.SetAttributes(labels...)
	return labels
}

// queue returns the attributes of the jobs of one name.
func (c *config) queue(name string, more ...attribute.KeyValue) []attribute.KeyValue {
	return append(c.with(semconv.MessagingSystemKey.String("holdfast"), text(semconv.MessagingDestinationNameKey, name)), more...)
}

func messageID(id int64) attribute.KeyValue {
	return semconv.MessagingMessageID(strconv.FormatInt(id, 10))
}
