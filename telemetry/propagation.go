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

// inject adds ctx's trace to metadata, as far as that cannot get the jobs refused. Baggage and trace state come from
// outside and may be large. They get half of the room that is left, so that later middleware still has the rest.
func (c *config) inject(ctx context.Context, metadata outbox.Metadata) {
	if !c.injectWithin(ctx, metadata, (sizeOf(metadata)+outbox.MaxMetadataBytes)/2) {
		bare := trace.SpanContextFromContext(ctx).WithTraceState(trace.TraceState{})
		c.injectWithin(trace.ContextWithSpanContext(baggage.ContextWithoutBaggage(ctx), bare), metadata, outbox.MaxMetadataBytes)
	}
}

// injectWithin changes nothing, and returns false, if metadata would have more than limit bytes.
func (c *config) injectWithin(ctx context.Context, metadata outbox.Metadata, limit int) bool {
	added := propagation.MapCarrier{}
	c.format().Inject(ctx, added)
	maps.DeleteFunc(added, func(key, value string) bool { return !utf8.ValidString(key) || !utf8.ValidString(value) })
	all := maps.Clone(metadata)
	if added["traceparent"] != "" {
		delete(all, "tracestate") // it belongs to the parent that is replaced
	}
	if maps.Copy(all, added); sizeOf(all) > limit {
		return false
	}
	clear(metadata)
	maps.Copy(metadata, all)
	return true
}

func sizeOf(metadata outbox.Metadata) int {
	encoded, _ := json.Marshal(metadata) // which cannot fail for strings
	return len(encoded)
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
