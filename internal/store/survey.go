package store

import (
	"context"
	"math"
	"time"
)

// Sighting says that a queue has a job that is due after Wait, or is due already.
type Sighting struct {
	Queue
	Wait time.Duration
}

func sighting(state int, name string, wait int64) Sighting {
	return Sighting{Queue{Name: name, Keyed: state == stateKeyed}, duration(wait)}
}

// Survey finds each queue's first job, and its first that is not yet due. Its cost
// grows with the number of queues that have jobs, and not with their length.
func (s *Session) Survey(ctx context.Context) (sightings []Sighting, err error) {
	err = s.run(ctx, func(c *Conn) error {
		return c.Store.Survey(c, func(s Sighting) { sightings = append(sightings, s) })
	})
	return sightings, err
}

// SurveyByRecursion steps from name to name in the index, in one statement.
func SurveyByRecursion(c *Conn, saw func(Sighting)) error {
	const first = "(SELECT min(due_at) FROM holdfast_jobs WHERE {queued} AND state = q.state AND name = q.name"
	c.Query(func(row Row) error {
		var state int
		var name string
		var wait *int64
		err := row.Scan(&state, &name, &wait)
		if wait != nil {
			saw(sighting(state, name, *wait))
		}
		return err
	}, `{by index} WITH RECURSIVE queues (state, name) AS (
			SELECT s.state, (SELECT min(name) FROM holdfast_jobs WHERE {queued} AND state = s.state)
			FROM (SELECT {plain} AS state UNION ALL SELECT {keyed}) AS s
			UNION ALL
			SELECT q.state, (SELECT min(name) FROM holdfast_jobs WHERE {queued} AND state = q.state AND name > q.name)
			FROM queues AS q WHERE q.name IS NOT NULL
		)
		SELECT state, name, `+first+`) - {now} FROM queues AS q WHERE name IS NOT NULL
		UNION ALL
		SELECT state, name, `+first+` AND due_at > {now}) - {now} FROM queues AS q WHERE name IS NOT NULL`)
	return nil
}

// SurveyByPages is for a database that can be trusted to seek in an index only by constants.
// It reads a page of the index, and goes on from the next job that can tell it something new.
func SurveyByPages(c *Conn, saw func(Sighting)) error {
	const page = 50
	var state int
	var name string
	var dueAt, now int64
	for {
		rows := 0
		c.Query(func(row Row) error {
			err := row.Scan(&state, &name, &dueAt, &now)
			saw(sighting(state, name, dueAt-now))
			rows++
			return err
		}, `SELECT state, name, due_at, {now} FROM holdfast_jobs {by queue}
			WHERE {queued} AND (state > ? OR state = ? AND (name > ? OR name = ? AND due_at > ?))
			ORDER BY state, name, due_at LIMIT ?`, state, state, name, name, dueAt, page)
		if err := c.Flush(); err != nil || rows < page {
			return err
		}
		if dueAt <= now {
			dueAt = now
		} else {
			dueAt = math.MaxInt64
		}
	}
}

// Century is the longest time that is added to another, which then cannot overflow.
const Century = 100 * 365 * 24 * time.Hour

// duration converts microseconds, and stops at a century either way.
func duration(micros int64) time.Duration {
	const century = int64(Century / time.Microsecond)
	return time.Duration(max(-century, min(micros, century))) * time.Microsecond
}
