package main

import (
	"context"
	"database/sql"
	"fmt"
	"sync/atomic"
	"time"
)

// finishLine times a backlog from the worker's start until the database has every result.
type finishLine struct {
	jobs    int
	handled atomic.Int64
	all     chan struct{}
}

func newFinishLine(jobs int) *finishLine {
	return &finishLine{jobs: scaled(jobs), all: make(chan struct{})}
}

func (f *finishLine) pass() {
	if f.handled.Add(1) == int64(f.jobs) {
		close(f.all)
	}
}

func (f *finishLine) rate(ctx context.Context, db *sql.DB, start func(context.Context) error, unfinished string) (float64, error) {
	began := time.Now()
	if err := start(ctx); err != nil {
		return 0, err
	}
	select {
	case <-f.all:
	case <-time.After(10 * time.Minute):
		return 0, fmt.Errorf("only %d of %d jobs ran", f.handled.Load(), f.jobs)
	}
	if err := untilNone(ctx, db, unfinished); err != nil {
		return 0, err
	}
	return rateOf(f.jobs, f.handled.Load(), time.Since(began))
}

func untilNone(ctx context.Context, db *sql.DB, query string) error {
	for left := true; ; time.Sleep(2 * time.Millisecond) {
		if err := db.QueryRowContext(ctx, "SELECT EXISTS ("+query+")").Scan(&left); err != nil || !left {
			return err
		}
	}
}

func jobsAfter(id int64) string {
	return fmt.Sprint("SELECT 1 FROM (SELECT max(id) AS id FROM holdfast_jobs) AS last WHERE id > ", id)
}

func rateOf(jobs int, ran int64, took time.Duration) (float64, error) {
	if ran != int64(jobs) {
		return 0, fmt.Errorf("%d jobs ran %d times", jobs, ran)
	}
	return float64(jobs) / took.Seconds(), nil
}
