package store

import (
	"context"
	"errors"
)

// Queue is the waiting jobs of one name and priority that have keys or a gate, or those that have neither.
type Queue struct {
	Name     string
	Keyed    bool
	Priority int
}

func (q Queue) state() int {
	if q.Keyed {
		return stateKeyed
	}
	return statePlain
}

// Claim is the unique id of one taking of jobs. A worker numbers its claims upwards.
type Claim struct{ Worker, Number int64 }

// Want asks for jobs of one queue.
type Want struct {
	Queue
	Count int
	// From passes over jobs that were due earlier, and so over the index entries
	// that finished jobs leave behind.
	From int64
	// Reach is how many jobs a KeyRound looks at, in search of Count that can start.
	Reach int
}

// DueJobs locks the front of a queue unless its name is paused, given Want.DueArgs.
const DueJobs = ` FROM holdfast_jobs {by queue} WHERE {queued} AND state = ? AND name = ? AND nice = ? AND due_at BETWEEN ? AND {now}
	AND (SELECT count(*) FROM holdfast_pauses AS p WHERE p.name = ?) = 0
	ORDER BY due_at, id LIMIT ? {skip locked}`

// DueArgs returns the arguments of DueJobs.
func (w Want) DueArgs(limit int) []any {
	return []any{w.state(), w.Name, -w.Priority, w.From, w.Name, limit}
}

// ErrEvicted means that a worker was taken for dead, and has lost all that it had.
var ErrEvicted = errors.New("the worker was taken for dead")

// Admit begins a claim. It changes no row if the worker is gone or has made a
// later claim, so a request that was long on its way takes nothing. Its lock on
// the worker's row makes Abandon and Evict wait for the claim's outcome.
const Admit = "UPDATE holdfast_workers {by key} SET last_claim = ? WHERE id = ? AND last_claim < ?"

// AdmitArgs returns the arguments of Admit.
func (c Claim) AdmitArgs() []any { return []any{c.Number, c.Worker, c.Number} }

// admit sends Admit. Its result flushes, and returns ErrEvicted if the claim may not go on.
func admit(c *Conn, claim Claim) (admitted func() error) {
	var summary Summary
	c.Change(&summary, Admit, claim.AdmitArgs()...)
	return func() error {
		if err := c.Flush(); err != nil || summary.Affected > 0 {
			return err
		}
		return ErrEvicted
	}
}

const takeJobs = "UPDATE holdfast_jobs {by key} SET state = {running}, worker = ?, claim = ?"

// Claim takes due jobs that have no keys, and returns them in the order of the wants.
func (s *Session) Claim(ctx context.Context, claim Claim, wants []Want) (jobs []*Job, err error) {
	err = s.transact(ctx, func(c *Conn) error {
		jobs = nil
		return c.Store.Claim(c, claim, wants, func(job *Job) { jobs = append(jobs, job) })
	})
	return jobs, err
}

// Payload reads the payload that a claim left out.
func (s *Session) Payload(ctx context.Context, id int64) (payload []byte, err error) {
	err = s.run(ctx, lone(func(row Row) error { return row.Scan(&payload) }, "{by index} SELECT payload FROM holdfast_jobs WHERE id = ?", id))
	if err == nil && payload == nil {
		err = errors.New("the job is gone")
	}
	return payload, err
}

// MarkAlone records that a job is about to run with no other beside it. Only a
// result removes the mark, so the next claim can tell that it crashed alone.
func (s *Session) MarkAlone(ctx context.Context, job *Job) error {
	return s.transact(ctx, func(c *Conn) error {
		c.Exec("UPDATE holdfast_jobs {by key} SET alone = TRUE"+stillClaimed, []int64{job.ID}, job.Claim.Worker, job.Claim.Number)
		return nil
	})
}
