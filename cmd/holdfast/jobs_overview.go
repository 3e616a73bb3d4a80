package main

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/internal/slice"
	"github.com/holdfast/holdfast/outbox"
)

type statsRow struct {
	Name      string  `json:"name"`
	Due       int     `json:"due"`
	Delayed   int     `json:"delayed"`
	Parked    int     `json:"parked"`
	Running   int     `json:"running"`
	Completed int     `json:"completed"`
	Failed    int     `json:"failed"`
	Cancelled int     `json:"cancelled"`
	OldestDue seconds `json:"oldest_due_seconds"`
	Paused    bool    `json:"paused"`
}

func (s statsRow) cells() []string {
	counts := slice.Map([]int{s.Due, s.Delayed, s.Parked, s.Running, s.Completed, s.Failed, s.Cancelled}, number)
	return slices.Concat([]string{s.Name}, counts, []string{s.OldestDue.String(), yes(s.Paused)})
}

func yes(is bool) string {
	if is {
		return "yes"
	}
	return "no"
}

func (a *app) statsCommand() *cobra.Command {
	return &cobra.Command{
		Use: "stats", Short: "Count the jobs of each name", Args: arguments(0, 0),
		RunE: a.withJobs(func(ctx context.Context, box *outbox.Box, _ []string) error {
			stats, err := box.Stats(ctx)
			if err != nil {
				return err
			}
			paused, err := box.Paused(ctx)
			if err != nil {
				return err
			}
			names := slices.AppendSeq(slices.Collect(maps.Keys(stats)), maps.Keys(paused))
			slices.Sort(names)
			rows := slice.Map(slices.Compact(names), func(name string) statsRow {
				s := stats[name]
				return statsRow{name, s.Due, s.Delayed, s.Parked, s.Running, s.Completed, s.Failed, s.Cancelled, inSeconds(s.OldestDue), !paused[name].IsZero()}
			})
			return list(a, rows, "NAME,DUE,DELAYED,PARKED,RUNNING,COMPLETED,FAILED,CANCELLED,OLDEST DUE,PAUSED", "There are no jobs.")
		}),
	}
}

type scheduleRow struct {
	JobName    string    `json:"job_name"`
	Name       string    `json:"name"`
	Expression string    `json:"expression"`
	TimeZone   string    `json:"time_zone"`
	NextAt     time.Time `json:"next_at"`
	LastAt     time.Time `json:"last_at,omitzero"`
	Active     bool      `json:"active"`
}

func (s scheduleRow) cells() []string {
	return []string{s.JobName, s.Name, s.Expression, s.TimeZone, moment(s.NextAt), moment(s.LastAt), yes(s.Active)}
}

func (a *app) schedulesCommand() *cobra.Command {
	return &cobra.Command{
		Use: "schedules", Short: "List the schedules", Args: arguments(0, 0),
		RunE: a.withJobs(func(ctx context.Context, box *outbox.Box, _ []string) error {
			schedules, err := box.Schedules(ctx)
			if err != nil {
				return err
			}
			rows := slice.Map(schedules, func(s outbox.ScheduleInfo) scheduleRow {
				return scheduleRow{s.JobName, s.Name, s.Expression, s.TimeZone, s.NextAt, s.LastAt, s.Active}
			})
			return list(a, rows, "JOB,SCHEDULE,EXPRESSION,TIME ZONE,NEXT,LAST,ACTIVE", "There are no schedules.")
		}),
	}
}

type workerRow struct {
	ID        int64     `json:"id,string"` // it may be too large for a script's numbers
	Label     string    `json:"label"`
	Names     []string  `json:"names"`
	Jobs      int       `json:"jobs"`
	StartedAt time.Time `json:"started_at"`
	Alive     bool      `json:"alive"`
}

func (w workerRow) cells() []string {
	return []string{number(w.ID), w.Label, number(w.Jobs), moment(w.StartedAt), yes(w.Alive), strings.Join(w.Names, ", ")}
}

func (a *app) workersCommand() *cobra.Command {
	return &cobra.Command{
		Use: "workers", Short: "List the workers of all processes", Args: arguments(0, 0),
		RunE: a.withJobs(func(ctx context.Context, box *outbox.Box, _ []string) error {
			workers, err := box.Workers(ctx)
			if err != nil {
				return err
			}
			rows := slice.Map(workers, func(w outbox.WorkerInfo) workerRow {
				return workerRow{w.ID, w.Label, orEmpty(w.Names), w.Jobs, w.StartedAt, w.Alive}
			})
			return list(a, rows, "ID,PROCESS,JOBS,STARTED,ALIVE,HANDLES", "There are no workers.")
		}),
	}
}
