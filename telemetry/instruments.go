package telemetry

import (
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// The attributes that OpenTelemetry has no convention for.
const (
	keyOutcome = attribute.Key("holdfast.outcome")

	keyLockKind     = attribute.Key("holdfast.lock.kind")
	keyLockLabel    = attribute.Key("holdfast.lock.label")
	keyLockName     = attribute.Key("holdfast.lock.name")
	keyLockMode     = attribute.Key("holdfast.lock.mode")
	keyLockPriority = attribute.Key("holdfast.lock.priority")
	keyLockTry      = attribute.Key("holdfast.lock.try")
	keyLockToken    = attribute.Key("holdfast.lock.token")

	keyJobID       = attribute.Key("holdfast.job.id")
	keyJobAttempt  = attribute.Key("holdfast.job.attempt")
	keyJobPriority = attribute.Key("holdfast.job.priority")
	keyJobState    = attribute.Key("holdfast.job.state")
)

// buckets reach from a round trip on loopback to an hour.
var buckets = []float64{
	0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 900, 3600,
}

func seconds(meter metric.Meter, name, description string) metric.Float64Histogram {
	return reported(meter.Float64Histogram(name,
		metric.WithUnit("s"), metric.WithDescription(description), metric.WithExplicitBucketBoundaries(buckets...)))
}

// reported passes on an instrument, which is usable even if it comes with an error.
func reported[T any](instrument T, err error) T {
	if err != nil {
		otel.Handle(err)
	}
	return instrument
}

// longestText is in bytes. A name that is refused for its length is traced too.
const longestText = 1024

// text returns an attribute for a user's text. One string that is not UTF-8 would fail a whole OTLP export.
func text(key attribute.Key, value string) attribute.KeyValue {
	if len(value) > longestText {
		value = strings.Clone(value[:longestText])
	}
	return key.String(strings.ToValidUTF8(value, "\uFFFD"))
}
