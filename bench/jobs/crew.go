package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/holdfast/holdfast/outbox"
)

// crew is a backlog that four worker processes share.
func crew(jobs int) measure {
	return func(ctx context.Context, a *arena) (float64, error) {
		jobs := scaled(jobs)
		box, err := a.box(ctx)
		if err != nil {
			return 0, err
		}
		defer box.Close(ctx)
		if _, err := flood(ctx, outbox.Define(box, outbox.Spec[order]{Name: "order"}), jobs); err != nil {
			return 0, err
		}
		workers := make([]*child, 4)
		for i := range workers {
			if workers[i], err = spawn(ctx, "crew", a.url); err != nil {
				return 0, err
			}
			defer workers[i].kill()
			if _, err := workers[i].hear(); err != nil {
				return 0, err
			}
		}
		if err := a.settle(ctx); err != nil {
			return 0, err
		}
		return a.timeCrew(ctx, workers, jobs)
	}
}

func (a *arena) timeCrew(ctx context.Context, workers []*child, jobs int) (float64, error) {
	began := time.Now()
	for _, w := range workers {
		w.prompt()
	}
	if err := untilNone(ctx, a.SQL, jobsAfter(0)); err != nil {
		return 0, err
	}
	took, ran := time.Since(began), int64(0)
	for _, w := range workers {
		w.prompt()
		n, err := w.hear()
		if ran += n; err != nil {
			return 0, err
		}
	}
	return rateOf(jobs, ran, took)
}

// playCrew says that it is ready, starts when it is prompted, and at the next prompt says how many jobs it has run.
func (a *arena) playCrew(ctx context.Context) error {
	var ran atomic.Int64
	box, err := a.holdfastWorker(ctx, nil, func() { ran.Add(1) })
	if err != nil {
		return err
	}
	fmt.Println(0)
	if _, err := fmt.Scanln(); err != nil {
		return err
	}
	if err := box.Start(ctx); err != nil {
		return err
	}
	if _, err := fmt.Scanln(); err != nil {
		return err
	}
	fmt.Println(ran.Load())
	select {} // until it is killed
}
