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

func sighting(state int, name string, nice int, wait int64) Sighting {
	return Sighting{Queue{Name: name, Keyed: state == stateKeyed, Priority: -nice}, duration(wait)}
}

// View is what a survey finds.
type View struct {
	Sightings []Sighting
	Paused    map[string]bool
	// Cancelled has the claim's number for each of the worker's jobs that it is to give up.
	Cancelled map[int64]int64
}

// Survey finds each queue's first job, and its first that is not yet due. Its cost
// grows with the number of queues that have jobs, and not with their length.
func (s *Session) Survey(ctx context.Context, worker int64) (view View, err error) {
	var stale []ticket
	err = s.run(ctx, func(c *Conn) error { return view.survey(c, worker, &stale) })
	if err == nil && len(stale) > 0 {
		err = s.transact(ctx, func(c *Conn) error { return forgetCancels(c, stale) })
	}
	return view, err
}

func (v *View) survey(c *Conn, worker int64, stale *[]ticket) error {
	v.Paused, v.Cancelled = map[string]bool{}, map[int64]int64{}
	err := c.Store.Survey(c, func(s Sighting) { v.Sightings = append(v.Sightings, s) })
	c.Query(func(row Row) error {
		var paused string
		var stands int
		t := ticket{Claim: Claim{Worker: worker}}
		err := row.Scan(&paused, &t.id, &t.Number, &stands)
		switch {
		case paused != "":
			v.Paused[paused] = true
		case stands > 0:
			v.Cancelled[t.id] = t.Number
		default:
			*stale = append(*stale, t)
		}
		return err
	}, `SELECT name, 0, 0, 0 FROM holdfast_pauses UNION ALL
		SELECT '', x.id, x.claim, COALESCE((SELECT CASE WHEN j.worker = x.worker AND j.claim = x.claim THEN 1 END FROM holdfast_jobs AS j WHERE j.id = x.id), 0)
		FROM holdfast_cancels AS x WHERE x.worker = ?`, worker)
	return err
}

// SurveyByRecursion steps from name to name in the index, and from priority to priority, in one statement.
func SurveyByRecursion(c *Conn, saw func(Sighting)) error {
	const (
		named = " FROM holdfast_jobs WHERE {queued} AND state = q.state AND name = q.name"
		first = "(SELECT min(due_at)" + named + " AND nice = q.nice"
	)
	c.Query(func(row Row) error {
		var state, nice int
		var name string
		var wait *int64
		err := row.Scan(&state, &name, &nice, &wait)
		if wait != nil {
			saw(sighting(state, name, nice, *wait))
		}
		return err
	}, `{by index} WITH RECURSIVE names (state, name) AS (
			SELECT s.state, (SELECT min(name) FROM holdfast_jobs WHERE {queued} AND state = s.state)
			FROM (SELECT {plain} AS state UNION ALL SELECT {keyed}) AS s
			UNION ALL
			SELECT q.state, (SELECT min(name) FROM holdfast_jobs WHERE {queued} AND state = q.state AND name > q.name)
			FROM names AS q WHERE q.name IS NOT NULL
		), queues (state, name, nice) AS (
			SELECT q.state, q.name, (SELECT min(nice)`+named+`) FROM names AS q WHERE q.name IS NOT NULL
			UNION ALL
			SELECT q.state, q.name, (SELECT min(nice)`+named+` AND nice > q.nice) FROM queues AS q WHERE q.nice IS NOT NULL
		)
		SELECT state, name, nice, `+first+`) - {now} FROM queues AS q WHERE nice IS NOT NULL
		UNION ALL
		SELECT state, name, nice, `+first+` AND due_at > {now}) - {now} FROM queues AS q WHERE nice IS NOT NULL`)
	return nil
}

// SurveyByPages is for a database that can be trusted to seek in an index only by constants.
// It reads a page of the index, and goes on from the next job that can tell it something new.
func SurveyByPages(c *Conn, saw func(Sighting)) error {
	const page = 50
	var state, nice int
	var name string
	var dueAt, now int64
	for {
		rows := 0
		c.Query(func(row Row) error {
			err := row.Scan(&state, &name, &nice, &dueAt, &now)
			saw(sighting(state, name, nice, dueAt-now))
			rows++
			return err
		}, `SELECT state, name, nice, due_at, {now} FROM holdfast_jobs {by queue}
			WHERE {queued} AND (state > ? OR state = ? AND (name > ? OR name = ? AND (nice > ? OR nice = ? AND due_at > ?)))
			ORDER BY state, name, nice, due_at LIMIT ?`, state, state, name, name, nice, nice, dueAt, page)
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
