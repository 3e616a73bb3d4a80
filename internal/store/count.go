package store

import (
	"context"
	"time"
)

// Class is a job's state as users see it.
type Class int

// The classes, numbered as in Count's query.
const (
	ClassDue Class = iota
	ClassDelayed
	ClassParked
	ClassRunning
	ClassCompleted
	ClassFailed
)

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
	}, `SELECT name, CASE WHEN state >= {parked} THEN state WHEN due_at > {now} THEN 1 ELSE 0 END AS class, count(*), {now} - min(due_at)
		FROM holdfast_jobs GROUP BY name, class
		UNION ALL
		SELECT name, CASE WHEN failed THEN 5 ELSE 4 END, count(*), 0 FROM holdfast_history GROUP BY name, failed`))
	return tallies, err
}
