package store

import (
	"context"
	"slices"
	"strings"
	"time"
)

// Timing is when a schedule ticks.
type Timing struct{ Expression, Zone string }

// Schedule is one that this process has been given.
type Schedule struct {
	Job, Name string
	Timing
	// Next returns the first tick after a time.
	Next func(time.Time) time.Time
	// Batch returns the job for a tick, or nil if it is too late for that.
	Batch func(tick, now time.Time) *Batch

	announced bool // this worker has put its Timing into the row, or seen it there
}

func scheduleID(job, name string) string { return job + "\x00" + name }

func (s *Schedule) id() string { return scheduleID(s.Job, s.Name) }

// ScheduleRecord is a schedule's row.
type ScheduleRecord struct {
	Job, Name string
	Timing
	NextAt, LastAt, LastJob int64
	// Active says that the worker that stands for the Timing is alive.
	Active bool
}

const scheduleRows = `{by index} SELECT id, expression, zone, next_at, last_at, last_job,
	(SELECT count(*) FROM holdfast_workers AS w WHERE w.id = s.worker AND w.expires_at >= {now}) FROM holdfast_schedules AS s`

// readSchedules returns the rows that meet a condition, by id, and then the time.
func readSchedules(c *Conn, condition string, args ...any) (rows map[string]*ScheduleRecord, now int64, err error) {
	rows = map[string]*ScheduleRecord{}
	c.Query(func(row Row) error {
		var id []byte
		var alive int
		r := new(ScheduleRecord)
		err := row.Scan(&id, &r.Expression, &r.Zone, &r.NextAt, &r.LastAt, &r.LastJob, &alive)
		r.Job, r.Name, _ = strings.Cut(string(id), "\x00")
		r.Active, rows[string(id)] = alive > 0, r
		return err
	}, scheduleRows+condition, args...)
	now, err = c.now()
	return rows, now, err
}

// Schedules returns every schedule that has a row.
func (s *Store) Schedules(ctx context.Context) (rows map[string]*ScheduleRecord, err error) {
	err = s.read(ctx, func(c *Conn) (err error) {
		rows, _, err = readSchedules(c, "")
		return err
	})
	return rows, err
}

// ForgetSchedule deletes a schedule's row, and reports whether it had one.
func (s *Store) ForgetSchedule(ctx context.Context, job, name string) (bool, error) {
	var summary Summary
	err := s.write(ctx, func(c *Conn) error {
		c.Change(&summary, "DELETE FROM holdfast_schedules WHERE id = ?", []byte(scheduleID(job, name)))
		return nil
	})
	return summary.Affected > 0, err
}

// business reports whether the worker has to write a schedule's row. Where workers differ about
// the Timing, the one that came last decides for as long as it lives, and the others stand by.
func (s *Schedule) business(row *ScheduleRecord, now int64) bool {
	switch {
	case row == nil || !row.Active:
		return true
	case row.Timing != s.Timing:
		return !s.announced
	}
	s.announced = true
	return row.NextAt <= now
}

// Tick adds a job for each of the schedules that is due. It returns the queues of those jobs, and
// how long it is until the next call has something to do. With nothing to do it only reads.
func (s *Session) Tick(ctx context.Context, worker int64, schedules []*Schedule) (due []Queue, wait time.Duration, err error) {
	var rows map[string]*ScheduleRecord
	var now int64
	if err := s.run(ctx, func(c *Conn) (err error) {
		rows, now, err = readSchedules(c, "")
		return err
	}); err != nil {
		return nil, 0, err
	}

	var busy []*Schedule
	wait = Century
	for _, schedule := range schedules {
		if row := rows[schedule.id()]; schedule.business(row, now) {
			busy, wait = append(busy, schedule), 0
		} else if row.Timing == schedule.Timing {
			wait = min(wait, duration(row.NextAt-now))
		}
	}
	slices.SortFunc(busy, func(a, b *Schedule) int { return strings.Compare(a.id(), b.id()) })
	for some := range slices.Chunk(busy, 50) {
		var added []Queue
		var written []*Schedule
		if err := s.transact(ctx, func(c *Conn) (err error) {
			added, written, err = tick(c, worker, some, rows, now)
			return err
		}); err != nil {
			return due, 0, err
		}
		for _, schedule := range written {
			schedule.announced = true
		}
		due = append(due, added...)
	}
	return due, wait, nil
}

// tick adds each job in the transaction that moves its schedule on, under the row's lock. So a tick has exactly one.
func tick(c *Conn, worker int64, schedules []*Schedule, seen map[string]*ScheduleRecord, seenAt int64) (due []Queue, written []*Schedule, err error) {
	var ids []string
	for _, s := range schedules {
		if ids = append(ids, s.id()); seen[s.id()] == nil {
			c.Exec("INSERT {ignore} INTO holdfast_schedules (id, expression, zone, worker, next_at) VALUES (?, ?, ?, ?, ?) {do nothing}",
				[]byte(s.id()), s.Expression, s.Zone, worker, s.next(seenAt))
		}
	}
	rows, now, err := readSchedules(c, " {by key} WHERE id IN (?) {skip locked}", Bytes(ids))
	if err != nil {
		return nil, nil, err
	}
	for _, s := range schedules {
		row := rows[s.id()]
		if row == nil || !s.business(row, now) {
			continue
		}
		batch, err := s.advance(c, row, now)
		if err != nil {
			return nil, nil, err
		} else if batch != nil {
			due = append(due, batch.Queue(&batch.Jobs[0]))
		}
		c.Exec("UPDATE holdfast_schedules {by key} SET expression = ?, zone = ?, worker = ?, next_at = ?, last_at = ?, last_job = ? WHERE id = ?",
			s.Expression, s.Zone, worker, row.NextAt, row.LastAt, row.LastJob, []byte(s.id()))
		written = append(written, s)
	}
	return due, written, nil
}

// advance adds the job for the row's tick if that has come, even under another Timing, and sets the next tick.
func (s *Schedule) advance(c *Conn, row *ScheduleRecord, now int64) (*Batch, error) {
	tick := row.NextAt
	if tick <= now || row.Timing != s.Timing {
		row.NextAt = s.next(max(now, row.LastAt)) // the clock may have been set back
	}
	if tick > now {
		return nil, nil
	}
	batch := s.Batch(time.UnixMicro(tick), time.UnixMicro(now))
	if batch == nil {
		return nil, nil
	}
	var added [1]Inserted
	err := c.Store.insert(c, *batch, added[:])
	row.LastAt, row.LastJob = tick, added[0].ID
	return batch, err
}

func (s *Schedule) next(after int64) int64 { return s.Next(time.UnixMicro(after)).UnixMicro() }
