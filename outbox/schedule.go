package outbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/holdfast/holdfast/internal/store"
	"github.com/holdfast/holdfast/outbox/internal/calendar"
)

// The keys in the metadata of a schedule's job.
const (
	// MetadataSchedule has the schedule's name.
	MetadataSchedule = "holdfast.schedule"
	// MetadataTick has the time of the tick, as time.RFC3339Nano in UTC. After downtime it is the first that was missed.
	MetadataTick = "holdfast.tick"
)

// ScheduleOption adjusts a schedule.
type ScheduleOption func(*scheduling)

type scheduling struct {
	zone      string
	noCatchUp bool
}

// WithTimeZone reads the expression in a zone such as "Europe/Berlin". The default is UTC.
func WithTimeZone(name string) ScheduleOption { return func(s *scheduling) { s.zone = name } }

// WithoutCatchUp drops ticks that were missed by over a minute. By default one job runs for them all.
func WithoutCatchUp() ScheduleOption { return func(s *scheduling) { s.noCatchUp = true } }

// Schedule enqueues payload at each tick of a cron expression such as "30 2 * * mon-fri" or "@daily", or of an
// interval such as "@every 1m". Each tick adds exactly one job, however many processes have the schedule, as long as
// one of them has called Start. name tells it from this Definition's other schedules.
//
// It does no I/O, and also works after Start. The jobs get no job id, which would make them duplicates.
func (d *Definition[T]) Schedule(name, expression string, payload T, options ...ScheduleOption) error {
	if err := cmp.Or(d.box.err, d.err); err != nil {
		return err
	}
	schedule, err := d.newSchedule(name, expression, payload, options)
	if err == nil {
		err = d.box.addSchedule(schedule)
	}
	if err != nil {
		return d.blame(fmt.Errorf("schedule %.64q: %w", name, err))
	}
	return nil
}

func (d *Definition[T]) newSchedule(name, expression string, payload T, options []ScheduleOption) (store.Schedule, error) {
	var s scheduling
	for _, option := range options {
		if option != nil {
			option(&s)
		}
	}
	ticks, err := calendar.Parse(expression, s.zone)
	if err = cmp.Or(checkName("its name", name), err); err != nil {
		return store.Schedule{}, err
	}
	job, err := d.encode(&payload, new(""))
	return store.Schedule{
		Job: d.spec.Name, Name: name, Timing: store.Timing{Expression: ticks.Expression, Zone: ticks.Zone}, Next: ticks.Next,
		Batch: func(tick, now time.Time) *store.Batch {
			if recent := now.Add(-time.Minute); s.noCatchUp && tick.Before(recent) {
				if tick = ticks.Next(recent); tick.After(now) {
					return nil
				}
			}
			batch := d.batchOf(job)
			batch.Metadata, _ = encodeMetadata(Metadata{MetadataSchedule: name, MetadataTick: tick.UTC().Format(time.RFC3339Nano)}) // the name is short, and UTF-8
			return batch
		},
	}, err
}

func (b *Box) addSchedule(s store.Schedule) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if slices.ContainsFunc(b.schedules, func(other store.Schedule) bool { return other.Job == s.Job && other.Name == s.Name }) {
		return errors.New("there is one of that name already")
	}
	b.schedules = append(b.schedules, s)
	if w := b.worker.Load(); w != nil {
		w.AddSchedules(s)
	}
	return nil
}

// ScheduleInfo describes a schedule. Its times are by the database's clock.
type ScheduleInfo struct {
	JobName, Name        string
	Expression, TimeZone string
	NextAt               time.Time
	// LastAt and LastJob are the last tick that added a job, and that job's id. They are zero before the first.
	LastAt  time.Time
	LastJob int64
	// Active says that a living worker has the schedule. While one takes over from another it is false for a few seconds.
	Active bool
}

// Schedules lists the schedules that any worker has had, by job name and name. It needs no Spec.
func (b *Box) Schedules(ctx context.Context) ([]ScheduleInfo, error) {
	if b.err != nil {
		return nil, b.err
	}
	rows, err := b.store.Schedules(ctx)
	if err != nil {
		return nil, err
	}
	list := make([]ScheduleInfo, len(rows))
	for i, id := range slices.Sorted(maps.Keys(rows)) {
		r := rows[id]
		list[i] = ScheduleInfo{
			JobName: r.Job, Name: r.Name, Expression: r.Expression, TimeZone: r.Zone,
			NextAt: time.UnixMicro(r.NextAt), LastJob: r.LastJob, Active: r.Active,
		}
		if r.LastJob != 0 {
			list[i].LastAt = time.UnixMicro(r.LastAt)
		}
	}
	return list, nil
}

// ForgetSchedule deletes the state of a schedule that has been taken out of the code, or returns ErrNotFound.
// A worker that still has the schedule begins it afresh.
func (b *Box) ForgetSchedule(ctx context.Context, jobName, name string) error {
	if err := b.usable(cmp.Or(checkName("the job's name", jobName), checkName("the schedule's name", name))); err != nil {
		return err
	}
	found, err := b.store.ForgetSchedule(ctx, jobName, name)
	if err == nil && !found {
		return fmt.Errorf("%w: job %q has no schedule %q", ErrNotFound, jobName, name)
	}
	return err
}
