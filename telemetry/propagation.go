package telemetry

import (
	"context"
	"encoding/json"
	"maps"
	"unicode/utf8"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/baggage"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/holdfast/holdfast/outbox"
)

// format looks up the global propagator each time, as it may be set late. It does nothing until then.
func (c *config) format() propagation.TextMapPropagator {
	if c.propagator != nil {
		return c.propagator
	}
	return propagation.NewCompositeTextMapPropagator(propagation.TraceContext{}, otel.GetTextMapPropagator())
}

// inject adds ctx's trace to metadata. Baggage comes from outside and may be large,
// so rather than have the jobs refused it leaves that out, and failing that everything.
func (c *config) inject(ctx context.Context, metadata outbox.Metadata) {
	if !c.injectIfRoom(ctx, metadata) {
		bare := trace.SpanContextFromContext(ctx).WithTraceState(trace.TraceState{})
		c.injectIfRoom(trace.ContextWithSpanContext(baggage.ContextWithoutBaggage(ctx), bare), metadata)
	}
}

func (c *config) injectIfRoom(ctx context.Context, metadata outbox.Metadata) bool {
	added := propagation.MapCarrier{}
	c.format().Inject(ctx, added)
	maps.DeleteFunc(added, func(key, value string) bool { return !utf8.ValidString(key) || !utf8.ValidString(value) })
	all := maps.Clone(metadata)
	if added["traceparent"] != "" {
		delete(all, "tracestate") // it belongs to the parent that is replaced
	}
	maps.Copy(all, added)
	if encoded, err := json.Marshal(all); err != nil || len(encoded) > outbox.MaxMetadataBytes {
		return false
	}
	clear(metadata)
	maps.Copy(metadata, all)
	return true
}

// extract returns ctx with metadata's baggage, and a link to its span if it names one. ctx keeps its own span.
func (c *config) extract(ctx context.Context, metadata outbox.Metadata) (context.Context, []trace.Link) {
	if len(metadata) == 0 {
		return ctx, nil
	}
	remote := c.format().Extract(trace.ContextWithSpanContext(ctx, trace.SpanContext{}), propagation.MapCarrier(metadata))
	ctx = trace.ContextWithSpan(remote, trace.SpanFromContext(ctx))
	if link := trace.LinkFromContext(remote); link.SpanContext.IsValid() {
		return ctx, []trace.Link{link}
	}
	return ctx, nil
}
