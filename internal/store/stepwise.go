package store

import (
	"strconv"
)

// Stepwise is the Mover for a database that takes one change in a statement.
type Stepwise struct {
	// IDs returns the first id that an INSERT of n jobs gave out, and the step between them.
	IDs func(c *Conn, lastID int64, n int) (first, step int64, err error)
	// KeepID and SetID end an INSERT into the job ids. Where the job id exists,
	// the one locks its row, and the other gives it the new id.
	KeepID, SetID string
}

// Insert implements Mover. It first reserves the job ids, with 0 for a job.
func (m Stepwise) Insert(c *Conn, batch Batch, out []Inserted) error {
	const addIDs = "INSERT INTO holdfast_job_ids (name, job_id, id) VALUES (?) "
	var taken map[string]int64
	if jobIDs := batch.JobIDs(); len(jobIDs) > 0 {
		reserved := make(Tuples, len(jobIDs))
		for i, jobID := range jobIDs {
			reserved[i] = []any{batch.Name, []byte(jobID), 0}
		}
		c.Exec(addIDs+m.KeepID, reserved)
		var err error
		if taken, err = TakenIDs(c, batch.Name, jobIDs); err != nil {
			return err
		}
	}

	for i, job := range batch.Jobs {
		out[i] = Inserted{ID: taken[job.JobID], Duplicate: taken[job.JobID] != 0}
	}
	if err := m.add(c, batch, out); err != nil {
		return err
	}

	var bound Tuples
	for i, job := range batch.Jobs {
		if job.JobID != "" && !out[i].Duplicate {
			bound = append(bound, []any{batch.Name, []byte(job.JobID), out[i].ID})
		}
	}
	if len(bound) > 0 {
		c.Exec(addIDs+m.SetID, bound)
	}
	return c.Flush()
}

// add inserts the jobs that are no duplicates, and fills in their ids.
func (m Stepwise) add(c *Conn, batch Batch, out []Inserted) error {
	now := expression(c.Store.Words["now"])
	relative, micros := batch.Due()
	due := expression(strconv.FormatInt(micros, 10))
	if relative != 0 {
		due += " + " + now
	}
	var jobs Tuples
	for i, job := range batch.Jobs {
		if columns := job.Columns(); !out[i].Duplicate {
			jobs = append(jobs, []any{batch.Name, job.State(), due, now, columns.JobID, columns.Keys, columns.Line, job.Payload, -batch.Priority, batch.Metadata})
		}
	}
	if len(jobs) == 0 {
		return nil
	}

	var summary Summary
	c.Change(&summary, "INSERT INTO holdfast_jobs ("+InsertColumns+") VALUES (?)", jobs)
	if err := c.Flush(); err != nil {
		return err
	}
	id, step, err := m.IDs(c, summary.LastID, len(jobs))
	for i := range out {
		if !out[i].Duplicate {
			out[i].ID, id = id, id+step
		}
	}
	return err
}

// InsertColumns is the columns that a new job fills.
const InsertColumns = "name, state, due_at, created_at, job_id, mutex_keys, line, payload, nice, metadata"

// Claim implements Mover.
func (Stepwise) Claim(c *Conn, claim Claim, wants []Want, got func(*Job)) error {
	if err := admit(c, claim)(); err != nil {
		return err
	}
	var ids []int64
	for _, want := range wants {
		c.Query(ScanJobs(claim, want.Queue, func(job *Job) {
			ids = append(ids, job.ID)
			got(job)
		}), "SELECT "+JobColumns+DueJobs, want.DueArgs(want.Count)...)
	}
	err := c.Flush()
	if err == nil {
		execOver(c, ids, takeJobs+" WHERE id IN (?)", claim.Worker, claim.Number)
	}
	return err
}

// Finish implements Mover.
func (Stepwise) Finish(c *Conn, g *Group) {
	keep := g.ToHistory(c).Then("holdfast_jobs {by key}").And(g.StillClaimed())
	c.Exec(keep.SQL+" {for update}", keep.Args...)
	g.Record(c, Clause{SQL: "DELETE {t} FROM holdfast_jobs AS t {by key}"}.And(g.StillClaimed()))
}
