package main

import (
	"context"
	"fmt"
	"time"

	"github.com/holdfast/holdfast/bench/internal/rig"
	"github.com/holdfast/holdfast/outbox"
)

// listing times pages of 100 out of so many jobs in one state, which three names share.
type listing struct {
	state outbox.State // delayed or completed
	jobs  int          // or 0 for a million
}

// holdfast returns the milliseconds for a page: the mean of the first and the middle one, with and without a name.
func (l listing) holdfast(ctx context.Context, a *arena) (float64, error) {
	box, err := a.box(ctx)
	if err != nil {
		return 0, err
	}
	defer box.Close(ctx)
	if l.jobs == 0 {
		l.jobs = max(1000, scaled(1_000_000))
	}
	if err := l.load(ctx, box); err != nil {
		return 0, err
	}
	if err := a.settle(ctx); err != nil {
		return 0, err
	}

	var filters []outbox.Filter
	for name, jobs := range map[string]int{"": l.jobs, "order1": l.jobs / 3} {
		first := outbox.Filter{Name: name, State: l.state}
		middle, err := skipJobs(ctx, box, first, jobs/2)
		if err != nil {
			return 0, err
		}
		filters = append(filters, first, middle)
	}
	var times []float64
	for range 50 {
		began := time.Now()
		for _, filter := range filters {
			if page, err := box.Jobs(ctx, filter); err != nil || len(page.Jobs) != 100 {
				return 0, fmt.Errorf("a page has %d jobs: %w", len(page.Jobs), err)
			}
		}
		times = append(times, time.Since(began).Seconds()*1000/float64(len(filters)))
	}
	return rig.Median(times), nil
}

func (l listing) load(ctx context.Context, box *outbox.Box) error {
	var options []outbox.EnqueueOption
	if l.state == outbox.StateDelayed {
		options = append(options, outbox.WithRunAt(time.Now().Add(24*time.Hour))) // all at one time, which is hardest to page through
	}
	for name := range 3 {
		d := outbox.Define(box, outbox.Spec[order]{Name: fmt.Sprint("order", name)})
		d.Handle(idleHandler)
		if _, err := flood(ctx, d, l.jobs/3, options...); err != nil {
			return err
		}
	}
	_, err := box.Drain(ctx)
	return err
}

// skipJobs returns the filter for the page after so many jobs.
func skipJobs(ctx context.Context, box *outbox.Box, filter outbox.Filter, jobs int) (outbox.Filter, error) {
	for ; jobs > 0; jobs -= outbox.MaxPage {
		wide := filter
		wide.Limit = min(jobs, outbox.MaxPage)
		page, err := box.Jobs(ctx, wide)
		if err != nil {
			return filter, err
		}
		filter.After = page.Next
	}
	return filter, nil
}
