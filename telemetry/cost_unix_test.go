//go:build unix

package telemetry_test

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/testserver"
	"github.com/holdfast/holdfast/telemetry"
)

// BenchmarkLockAndRelease has the set-ups take short turns, so that all meet the same noise, and reports
// the median turn of each. It counts this process's CPU time, which other work on the machine changes least.
func BenchmarkLockAndRelease(b *testing.B) {
	if len(testserver.Installed()) == 0 {
		b.Skip("no redis-server on the PATH")
	}
	ctx, server := context.Background(), must(testserver.Installed()[0].Start())
	defer server.Stop()
	b.Log(testserver.Installed()[0].Name)
	meters := telemetry.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewManualReader())))
	tracers := sdktrace.NewTracerProvider(sdktrace.WithBatcher(tracetest.NewNoopExporter()))
	defer func() { _ = tracers.Shutdown(ctx) }()
	factories := map[string]*holdfast.Factory{
		"off":     must(holdfast.Open(ctx, server.URL())),
		"no-SDK":  must(holdfast.Open(ctx, server.URL(), telemetry.Locks())),
		"metrics": must(holdfast.Open(ctx, server.URL(), telemetry.Locks(meters))),
		"spans":   must(holdfast.Open(ctx, server.URL(), telemetry.Locks(meters, telemetry.WithTracerProvider(tracers)))),
	}
	for _, f := range factories {
		defer f.Close()
	}
	for _, goroutines := range []int{1, 64} {
		b.Run(strconv.Itoa(goroutines), func(b *testing.B) {
			turns := map[string][]time.Duration{}
			for b.Loop() {
				for name, f := range factories {
					turns[name] = append(turns[name], timePair(ctx, f, goroutines))
				}
			}
			for name, times := range turns {
				slices.Sort(times)
				b.ReportMetric(float64(times[len(times)/2]), name+"-cpu-ns")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

// timePair returns the mean CPU time for a lock and its release, with each goroutine on a name of its own.
func timePair(ctx context.Context, f *holdfast.Factory, goroutines int) time.Duration {
	const pairs = 20
	var callers sync.WaitGroup
	start := cpuTime()
	for i := range goroutines {
		callers.Go(func() {
			m := f.Mutex(strconv.Itoa(i))
			for range pairs {
				must(m.Lock(ctx)).Release(ctx)
			}
		})
	}
	callers.Wait()
	return (cpuTime() - start) / time.Duration(pairs*goroutines)
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		panic(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
