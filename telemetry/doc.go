// Package telemetry reports locks and jobs to OpenTelemetry, as metrics and spans.
//
//	f, err := holdfast.Open(ctx, url, telemetry.Locks())
//	box := outbox.New(store, telemetry.Enqueues(), telemetry.Handlers())
//	stop := telemetry.WatchQueues(box) // in one process
//
// [Locks] measures waits, holds and lost leases, [Enqueues] and [Handlers] the jobs, and [WatchQueues] the backlog.
//
// It uses the global providers unless it is given others, and reports its own troubles to otel.Handle.
// By default no lock name or job id is a metric's label. No span has a payload or an error's text.
package telemetry
