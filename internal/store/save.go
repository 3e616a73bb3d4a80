package store

import (
	"context"
	"slices"
	"time"
)

// Outcome is how a job's turn ended.
type Outcome int

// The outcomes. The first three are final, and are stored as these numbers.
const (
	Completed Outcome = iota
	Failed
	// Cancelled is what Save makes of any later outcome, if the job has been cancelled.
	Cancelled
	Retrying
	Snoozed
	// Returned is for a job that did not get its chance. Without a delay it keeps its place.
	Returned
)

// Final reports whether the job goes to the history.
func (o Outcome) Final() bool { return o <= Cancelled }

// KeptErrors is how many of a job's latest attempts keep their errors.
const KeptErrors = 100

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
	forgotten int  // the attempt whose error makes way, or 0
}

// StillClaimed selects a group's jobs, given Group.ClaimArgs.
const StillClaimed = " WHERE id IN (?) AND worker = ? AND claim = ?"

// ClaimArgs returns the arguments of StillClaimed.
func (g *Group) ClaimArgs() []any { return []any{g.ids, g.claim.Worker, g.claim.Number} }

// ToHistory copies the jobs of the table that follows it, given Group.HistoryArgs.
// As a subquery the time is worked out once, and not for each job.
const ToHistory = `INSERT INTO holdfast_history
	(expires_at, id, name, outcome, error, attempts, crashes, created_at, finished_at, job_id, mutex_keys, payload, nice, metadata)
	SELECT (SELECT {now}) + ?, id, name, ?, COALESCE(NULLIF(?, ''), error), attempts + ?, crashes, created_at, (SELECT {now}), job_id, mutex_keys, payload, nice, metadata
	FROM `

// HistoryArgs returns the arguments of ToHistory.
func (g *Group) HistoryArgs() []any {
	spent := 1
	if g.outcome == Cancelled {
		spent = 0
	}
	return []any{g.time.Microseconds(), int(g.outcome), g.reason, spent}
}

// Save records results. It is safe to repeat: the second time, none counts.
func (s *Session) Save(ctx context.Context, results []Result) error {
	var groups []*Group
	groupOf, alike := make([]*Group, len(results)), map[likeness]*Group{}
	for i, r := range results {
		like := likeness{r.Job.Claim, r.Outcome, r.Time, r.Reason, r.Successor, r.Job.CrashedAlone, max(0, r.Job.Attempts+1-KeptErrors)}
		if i > 0 && groupOf[i-1].likeness == like {
			groupOf[i] = groupOf[i-1]
		} else if groupOf[i] = alike[like]; groupOf[i] == nil {
			groupOf[i] = &Group{likeness: like}
			groups, alike[like] = append(groups, groupOf[i]), groupOf[i]
		}
		groupOf[i].ids = append(groupOf[i].ids, r.Job.ID)
	}
	var cancelled []int64
	err := s.transact(ctx, func(c *Conn) (err error) {
		for _, g := range groups {
			if err := g.save(c); err != nil {
				return err
			}
		}
		cancelled, err = cancelRequeued(c, groups)
		return err
	})
	for i := range results {
		r := &results[i]
		if r.Counted = err == nil && groupOf[i].Summary.Affected > 0; r.Counted && slices.Contains(cancelled, r.Job.ID) {
			r.Outcome = Cancelled
		}
	}
	return err
}

// cancelRequeued is honourCancels for the jobs that the groups have sent back.
func cancelRequeued(c *Conn, groups []*Group) ([]int64, error) {
	requeued := slices.DeleteFunc(slices.Clone(groups), func(g *Group) bool { return g.outcome.Final() })
	if len(requeued) == 0 {
		return nil, nil
	}
	err := c.Flush()
	claims := map[int64]int64{}
	for _, g := range requeued {
		if g.Summary.Affected == 0 {
			continue
		}
		for _, id := range g.ids {
			claims[id] = g.claim.Number
		}
	}
	if err != nil || len(claims) == 0 {
		return nil, err
	}
	return honourCancels(c, groups[0].claim.Worker, claims)
}

// noteError adds the attempt's error to those of each job.
func (g *Group) noteError(c *Conn) {
	c.Exec(`INSERT {ignore} INTO holdfast_errors (id, failed_at, attempt, error) SELECT id, {now}, attempts + 1, ?
		FROM holdfast_jobs {by key}`+StillClaimed+" {for update} {do nothing}", append([]any{g.reason}, g.ClaimArgs()...)...)
	if g.forgotten > 0 {
		c.Exec("DELETE {t} FROM holdfast_errors AS t {by key} WHERE id IN (?) AND attempt <= ?", g.ids, g.forgotten)
	}
}

func (g *Group) save(c *Conn) error {
	const requeue = "UPDATE holdfast_jobs {by key} SET {unclaimed}, alone = ?"
	const later = requeue + ", due_at = {now} + ?"
	change := func(sql string, args ...any) {
		c.Change(&g.Summary, sql+StillClaimed, slices.Concat([]any{g.doomed}, args, g.ClaimArgs())...)
	}
	if g.reason != "" {
		g.noteError(c)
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
