package main

import (
	"context"
	"slices"
	"time"

	"github.com/holdfast/holdfast/outbox"
)

// ballast is a million jobs that cannot run, and that are in the table before a backlog.
type ballast int

const (
	noBallast ballast = iota
	delayed           // of the backlog's own name
	paused
	overName   // of a name that is at its limit
	overTenant // of the backlog's own name, and of a tenant whose handlers do not return
	unparked   // likewise, but left for the worker to park, as jobs are that come one by one
)

// floodNumber marks the ballast, and gives it a tenant of its own.
const floodNumber = -1

// load returns the highest id that it has used.
func (b ballast) load(ctx context.Context, box *outbox.Box, spec outbox.Spec[order]) (last int64, err error) {
	var options []outbox.EnqueueOption
	switch b {
	case noBallast:
		return 0, nil
	case delayed:
		options = append(options, outbox.WithDelay(24*time.Hour))
	case unparked:
		options = append(options, outbox.WithDelay(time.Microsecond))
	case paused:
		spec.Name = "ballast"
		err = box.Pause(ctx, spec.Name)
	case overName:
		spec.Name, spec.ClusterRate = "ballast", outbox.Rate{Jobs: 1, Per: time.Hour}
	}
	if err != nil {
		return 0, err
	}
	d := outbox.Define(box, spec)
	if spec.Name == "ballast" {
		d.Handle(idleHandler)
	}
	return flood(ctx, d, scaled(1_000_000), options...)
}

func idleHandler(context.Context, *outbox.Job[order]) error { return nil }

func flood(ctx context.Context, d *outbox.Definition[order], jobs int, options ...outbox.EnqueueOption) (last int64, err error) {
	for some := range slices.Chunk(slices.Repeat([]order{{Number: floodNumber}}, jobs), 1000) {
		added, err := d.EnqueueMany(ctx, outbox.NoTx, some, options...)
		if err != nil {
			return 0, err
		}
		last = added[len(added)-1].ID
	}
	return last, nil
}
