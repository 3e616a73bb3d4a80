package store

import (
	"context"
	"time"
)

// Class is a job's state as users see it.
type Class int

// The classes, numbered as in liveClass, and then from 4 in the order of the final outcomes.
const (
	ClassDue Class = iota
	ClassDelayed
	ClassParked
	ClassRunning
	ClassCompleted
	ClassFailed
	ClassCancelled
)

const liveClass = "CASE WHEN state >= {parked} THEN state WHEN due_at > {now} THEN 1 ELSE 0 END"

// Tally is the jobs of one name and class.
type Tally struct {
	Name   string
	Class  Class
	Jobs   int
	Oldest time.Duration // since the first became due
}

// Count tallies all jobs in one snapshot.
func (s *Store) Count(ctx context.Context) (tallies []Tally, err error) {
	if err := s.Verify(ctx); err != nil {
		return nil, err
	}
	err = s.run(ctx, s.Pool, lone(func(row Row) error {
		var t Tally
		var age int64
		err := row.Scan(&t.Name, &t.Class, &t.Jobs, &age)
		t.Oldest = duration(age)
		tallies = append(tallies, t)
		return err
	}, `SELECT name, `+liveClass+` AS class, count(*), {now} - min(due_at)
		FROM holdfast_jobs GROUP BY name, class
		UNION ALL
		SELECT name, 4 + outcome, count(*), 0 FROM holdfast_history GROUP BY name, outcome`))
	return tallies, err
}

// Step is the jobs of one name that finished in the same way and in the same stretch of time.
type Step struct {
	Name    string
	Outcome Outcome
	Index   int // of the stretch
	Jobs    int
}

// Throughput counts the history in so many stretches, which begin at multiples of their length.
// The last is the present one, and from is when the first begins.
func (s *Store) Throughput(ctx context.Context, length time.Duration, stretches int) (from int64, steps []Step, err error) {
	micros := length.Microseconds()
	err = s.read(ctx, func(c *Conn) error {
		now, err := c.now()
		until := now - now%micros + micros
		from = until - int64(stretches)*micros
		c.Query(func(row Row) error {
			var step Step
			var began int64
			err := row.Scan(&step.Name, &step.Outcome, &began, &step.Jobs)
			step.Index = int((began - from) / micros)
			steps = append(steps, step)
			return err
		}, `SELECT name, outcome, finished_at - finished_at % ? AS began, count(*) FROM holdfast_history {by key}
			WHERE finished_at >= ? AND finished_at < ? GROUP BY name, outcome, began`, micros, from, until)
		return err
	})
	return from, steps, err
}
