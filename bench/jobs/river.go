package main

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

// river returns a client with so many handlers, or one that only inserts.
func (a *arena) river(ctx context.Context, handlers int, poll time.Duration, handle func()) (*river.Client[pgx.Tx], error) {
	driver := riverpgxv5.New(a.Pool)
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: quiet})
	if err != nil {
		return nil, err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return nil, err
	}
	config := &river.Config{Logger: quiet, FetchCooldown: time.Millisecond, FetchPollInterval: poll}
	if handlers > 0 {
		config.Queues = map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: handlers}}
		config.Workers = river.NewWorkers()
		river.AddWorker(config.Workers, river.WorkFunc(func(context.Context, *river.Job[order]) error {
			handle()
			return nil
		}))
	}
	return river.NewClient(driver, config)
}

func riverJobs(first, n int) []river.InsertManyParams {
	jobs := make([]river.InsertManyParams, n)
	for i := range jobs {
		jobs[i].Args = order{Number: first + i}
	}
	return jobs
}
