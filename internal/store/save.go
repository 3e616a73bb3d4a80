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

// Save records results. It is safe to repeat: the second time, none counts.
func (s *Session) Save(ctx context.Context, results []Result) error {
	groups, groupOf := group(results)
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
		if r.Counted = err == nil && groupOf[i].Affected > 0; r.Counted && slices.Contains(cancelled, r.Job.ID) {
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
		if g.Affected == 0 {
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
