package store

import (
	"slices"
	"time"
)

// mostVaried bounds a group whose jobs may each have a delay or an error of their own, as byID searches from the start for each.
const mostVaried = 200

// Group is results that one statement can record. A claim stands or ends as a whole,
// so they all count or none does.
type Group struct {
	likeness
	ids     []int64
	delays  []int64  // of each, if they are delayed
	reasons []string // of each, if they have erred
	crowded []int64  // those that may have too many errors
	// Affected is above 0 after the next flush if they counted.
	Affected int64
}

type likeness struct {
	claim          Claim
	outcome        Outcome
	keep           time.Duration // for a final outcome
	delayed, erred bool
	successor      *Batch
	doomed         bool // the mark of a crash alone must outlast a return
}

func (r *Result) likeness() likeness {
	like := likeness{claim: r.Job.Claim, outcome: r.Outcome, erred: r.Reason != "", successor: r.Successor, doomed: r.Job.CrashedAlone}
	if r.Outcome.Final() {
		like.keep = r.Time
	} else {
		like.delayed = r.Outcome != Returned || r.Time > 0
	}
	return like
}

// group returns the results in groups, and the group of each.
func group(results []Result) (groups, groupOf []*Group) {
	groupOf = make([]*Group, len(results))
	open := map[likeness]*Group{}
	var g *Group
	for i := range results {
		like := results[i].likeness()
		if g == nil || g.likeness != like {
			g = open[like]
		}
		if g == nil || max(len(g.delays), len(g.reasons)) == mostVaried {
			g = &Group{likeness: like}
			groups, open[like] = append(groups, g), g
		}
		g.add(&results[i])
		groupOf[i] = g
	}
	return groups, groupOf
}

func (g *Group) add(r *Result) {
	g.ids = append(g.ids, r.Job.ID)
	if g.delayed {
		g.delays = append(g.delays, r.Time.Microseconds())
	}
	if g.erred {
		g.reasons = append(g.reasons, r.Reason)
		if (r.Job.Attempts+1)%keptErrors == 0 {
			g.crowded = append(g.crowded, r.Job.ID)
		}
	}
}

func (g *Group) reason(c *Conn) Clause { return byID(c, g.ids, g.reasons, "text") }

// stillClaimed selects jobs, given their ids and their claim.
const stillClaimed = " WHERE id IN (?) AND worker = ? AND claim = ?"

// StillClaimed selects the group's jobs.
func (g *Group) StillClaimed() Clause {
	return Clause{stillClaimed, []any{g.ids, g.claim.Worker, g.claim.Number}}
}

// Spans is StillClaimed in several parts. A long run of ids, as a bulk enqueue leaves, is one range of the index.
func (g *Group) Spans() (parts []Clause) {
	const long = 128
	if len(g.ids) < long {
		return []Clause{g.StillClaimed()}
	}
	loose, rest := Group{likeness: g.likeness}, slices.Clone(g.ids)
	for slices.Sort(rest); len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n] == rest[n-1]+1 {
			n++
		}
		if n < long {
			loose.ids = append(loose.ids, rest[:n]...)
		} else {
			parts = append(parts, Clause{" WHERE id BETWEEN ? AND ? AND worker = ? AND claim = ?", []any{rest[0], rest[n-1], g.claim.Worker, g.claim.Number}})
		}
		rest = rest[n:]
	}
	if len(loose.ids) > 0 {
		parts = append(parts, loose.StillClaimed())
	}
	return parts
}

// ToHistory copies the jobs of the table that follows it.
// As a subquery the time is worked out once, and not for each job.
func (g *Group) ToHistory(c *Conn) Clause {
	spent, reason := 1, Clause{SQL: "error"}
	if g.outcome == Cancelled {
		spent = 0
	}
	if g.erred {
		reason = g.reason(c)
	}
	return Clause{`INSERT INTO holdfast_history
		(expires_at, id, name, outcome, attempts, crashes, created_at, finished_at, job_id, mutex_keys, payload, nice, metadata, error)
		SELECT (SELECT {now} + ?), id, name, ?, attempts + ?, crashes, created_at, (SELECT {now}), job_id, mutex_keys, payload, nice, metadata, `,
		[]any{g.keep.Microseconds(), int(g.outcome), spent}}.And(reason).Then(" FROM ")
}

// Record sends a statement that changes the group's jobs, and counts them.
func (g *Group) Record(c *Conn, change Clause) {
	c.Send(Statement{SQL: c.Store.translate(change.SQL), Args: change.Args, Done: func(s Summary) { g.Affected += s.Affected }})
}

func (g *Group) save(c *Conn) error {
	if g.Affected = 0; g.erred {
		if err := g.noteErrors(c); err != nil {
			return err
		}
	}
	if !g.outcome.Final() {
		g.Record(c, g.requeue(c).And(g.StillClaimed()))
		return nil
	}
	if c.Store.Finish(c, g); g.successor == nil {
		return nil
	}
	if err := c.Flush(); err != nil || g.Affected == 0 {
		return err
	}
	return c.Store.insert(c, *g.successor, make([]Inserted, len(g.successor.Jobs)))
}

func (g *Group) requeue(c *Conn) Clause {
	update := Clause{"UPDATE holdfast_jobs {by key} SET {unclaimed}, alone = ?", []any{g.doomed}}
	if g.delayed {
		update = update.Then(", due_at = {now} + ").And(byID(c, g.ids, g.delays, "bigint"))
	}
	if g.outcome != Returned {
		update = update.Then(", crashes = 0")
	}
	if g.outcome == Retrying {
		update = update.Then(", attempts = attempts + 1")
	}
	if g.erred {
		update = update.Then(", error = ").And(g.reason(c))
	}
	return update
}
