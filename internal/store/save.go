package store

import (
	"context"
	"slices"
	"time"
)

// Outcome is how a job's turn ended.
type Outcome int

// The outcomes. The first two are final, and the first three spend an attempt.
const (
	Completed Outcome = iota
	Failed
	Retrying
	Snoozed
	// Returned is for a job that did not get its chance. Without a delay it keeps its place.
	Returned
)

// Result is what to record of a job's turn.
type Result struct {
	Job     *Job
	Outcome Outcome
	// Started says that the handler was called.
	Started bool
	// Time is how long to keep a finished job, or to delay any other.
	Time time.Duration
	Err  error
	// Reason is Err as it is stored.
	Reason string
	// Successor is added together with the result, if that counts.
	Successor *Batch
	// Counted is set by Save if the job's claim still stood.
	Counted bool
	// Resent says that an earlier Save failed, and may yet have recorded it.
	Resent bool
}

// Group is results that one statement can record. A claim stands or ends as a whole,
// so they all count or none does.
type Group struct {
	likeness
	ids     []int64
	Summary Summary
}

type likeness struct {
	claim     Claim
	outcome   Outcome
	time      time.Duration
	reason    string
	successor *Batch
	doomed    bool // the mark of a crash alone must outlast a return
}

// StillClaimed selects a group's jobs, given Group.ClaimArgs.
const StillClaimed = " WHERE id IN (?) AND worker = ? AND claim = ?"

// ClaimArgs returns the arguments of StillClaimed.
func (g *Group) ClaimArgs() []any { return []any{g.ids, g.claim.Worker, g.claim.Number} }

// ToHistory copies the jobs of the table that follows it, given Group.HistoryArgs.
const ToHistory = `INSERT INTO holdfast_history
	(expires_at, id, name, failed, error, attempts, crashes, created_at, finished_at, job_id, mutex_keys, payload)
	SELECT {now} + ?, id, name, ? = 1, NULLIF(?, ''), attempts + 1, crashes, created_at, {now}, job_id, mutex_keys, payload FROM `

// HistoryArgs returns the arguments of ToHistory.
func (g *Group) HistoryArgs() []any { return []any{g.time.Microseconds(), int(g.outcome), g.reason} }

// Save records results. It is safe to repeat: the second time, none counts.
func (s *Session) Save(ctx context.Context, results []Result) error {
	var groups []*Group
	groupOf, alike := make([]*Group, len(results)), map[likeness]*Group{}
	for i, r := range results {
		like := likeness{r.Job.Claim, r.Outcome, r.Time, r.Reason, r.Successor, r.Job.CrashedAlone}
		if groupOf[i] = alike[like]; groupOf[i] == nil {
			groupOf[i] = &Group{likeness: like}
			groups, alike[like] = append(groups, groupOf[i]), groupOf[i]
		}
		groupOf[i].ids = append(groupOf[i].ids, r.Job.ID)
	}
	err := s.transact(ctx, func(c *Conn) error {
		for _, g := range groups {
			if err := g.save(c); err != nil {
				return err
			}
		}
		return nil
	})
	for i := range results {
		results[i].Counted = err == nil && groupOf[i].Summary.Affected > 0
	}
	return err
}

func (g *Group) save(c *Conn) error {
	const requeue = "UPDATE holdfast_jobs {by key} SET {unclaimed}, alone = ?"
	const later = requeue + ", due_at = {now} + ?"
	change := func(sql string, args ...any) {
		c.Change(&g.Summary, sql+StillClaimed, slices.Concat([]any{g.doomed}, args, g.ClaimArgs())...)
	}
	switch delay := g.time.Microseconds(); {
	case g.outcome == Retrying:
		change(later+", crashes = 0, attempts = attempts + 1, error = ?", delay, g.reason)
	case g.outcome == Snoozed:
		change(later+", crashes = 0", delay)
	case g.outcome == Returned && delay > 0:
		change(later, delay)
	case g.outcome == Returned:
		change(requeue)
	default:
		c.Store.Finish(c, g)
	}

	if g.successor == nil {
		return nil
	}
	if err := c.Flush(); err != nil || g.Summary.Affected == 0 {
		return err
	}
	return c.Store.insert(c, *g.successor, make([]Inserted, len(g.successor.Jobs)))
}
