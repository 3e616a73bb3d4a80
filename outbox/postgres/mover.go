package postgres

import (
	"encoding/hex"
	"slices"

	"github.com/holdfast/holdfast/internal/store"
)

// mover takes each step of a job's life in one statement.
type mover struct{}

const (
	insert = "INSERT INTO holdfast_jobs (" + store.InsertColumns + ")"
	// newRows has a row for each new job. unnest reads a nil array as all NULL.
	newRows = " unnest(?::bytea[], ?::bytea[], ?::bytea[], ?::bytea[]) WITH ORDINALITY AS j (job_id, mutex_keys, line, payload, place)"
	// newValues fills store.InsertColumns from newRows, given shared. A job that is in its gate's line is parked.
	newValues = ` ?::text, CASE WHEN mutex_keys IS NULL THEN {plain} WHEN line = mutex_keys THEN {parked} ELSE {keyed} END,
		(SELECT {now} * ? + ?), (SELECT {now}), job_id, mutex_keys, line, payload, ?::smallint, ?::bytea`
	// insertPlain takes shared and the payloads. An unnest in the select list passes its rows on without storing them first.
	insertPlain = `INSERT INTO holdfast_jobs (name, state, due_at, created_at, nice, metadata, payload)
		SELECT ?::text, {plain}, (SELECT {now} * ? + ?), (SELECT {now}), ?::smallint, ?::bytea, unnest(?::bytea[]) RETURNING id`
)

func (mover) Insert(c *store.Conn, batch store.Batch, out []store.Inserted) error {
	if len(batch.JobIDs()) > 0 {
		return insertUnique(c, batch, out)
	}
	ids := make([]int64, 0, len(out))
	switch job := &batch.Jobs[0]; {
	case len(out) == 1:
		columns := job.Columns()
		relative, micros := batch.Due()
		c.Query(store.Into(&ids), insert+" VALUES (?, ?, {now} * ? + ?, {now}, NULL, ?, ?, ?, ?, ?) RETURNING id",
			batch.Name, job.State(), relative, micros, columns.Keys, columns.Line, job.Payload, -batch.Priority, batch.Metadata)
	case batch.Plain():
		c.Query(store.Into(&ids), insertPlain, append(shared(batch), payloads(batch.Jobs))...)
	default:
		c.Query(store.Into(&ids), insert+" SELECT"+newValues+" FROM"+newRows+" RETURNING id",
			append(shared(batch), arrays(batch.Jobs)...)...)
	}
	err := c.Flush()
	slices.Sort(ids) // they were given out in order
	for i, id := range ids {
		out[i].ID = id
	}
	return err
}

// insertUnique adds the jobs whose job id it is the first to record, and looks up the others.
func insertUnique(c *store.Conn, batch store.Batch, out []store.Inserted) error {
	args := slices.Concat([]any{c.Store.Qualified() + "jobs"}, arrays(batch.Jobs), []any{batch.Name}, shared(batch))
	c.Query(func(row store.Row) error {
		var place, id int64
		if err := row.Scan(&place, &id); err != nil {
			return err
		}
		out[place-1].ID = id
		return nil
	}, `WITH given AS (
			SELECT nextval((SELECT pg_get_serial_sequence(?, 'id')::regclass)) AS id, * FROM`+newRows+`
		), first AS (
			INSERT INTO holdfast_job_ids (name, job_id, id) SELECT ?::text, job_id, id FROM given WHERE job_id IS NOT NULL ORDER BY job_id
			ON CONFLICT DO NOTHING RETURNING id
		), fresh AS (
			SELECT * FROM given WHERE job_id IS NULL OR id IN (SELECT id FROM first)
		), added AS (
			INSERT INTO holdfast_jobs (id, `+store.InsertColumns+`) SELECT id,`+newValues+` FROM fresh
		)
		SELECT place, id FROM fresh`, args...)
	if err := c.Flush(); err != nil {
		return err
	}

	var repeated []string
	for i, job := range batch.Jobs {
		if out[i].ID == 0 {
			repeated = append(repeated, job.JobID)
		}
	}
	if len(repeated) == 0 {
		return nil
	}
	taken, err := takenIDs(c, batch.Name, repeated)
	for i, job := range batch.Jobs {
		if err != nil || out[i].ID != 0 {
			continue
		}
		if out[i] = (store.Inserted{ID: taken[job.JobID], Duplicate: true}); out[i].ID == 0 {
			// Retention has freed the job id in between.
			one := batch
			one.Jobs, out[i].Duplicate = batch.Jobs[i:i+1], false
			err = insertUnique(c, one, out[i:i+1])
		}
	}
	return err
}

// takenIDs is store.TakenIDs without reading bytes, as the application's transaction may have any bytea_output.
func takenIDs(c *store.Conn, name string, jobIDs []string) (map[string]int64, error) {
	taken := make(map[string]int64, len(jobIDs))
	c.Query(func(row store.Row) error {
		var encoded string
		var id int64
		if err := row.Scan(&encoded, &id); err != nil {
			return err
		}
		jobID, err := hex.DecodeString(encoded)
		taken[string(jobID)] = id
		return err
	}, "SELECT encode(job_id, 'hex'), id FROM holdfast_job_ids WHERE name = ? AND job_id IN (?)", name, store.Bytes(jobIDs))
	return taken, c.Flush()
}

// shared returns the arguments of newValues.
func shared(batch store.Batch) []any {
	relative, micros := batch.Due()
	return []any{batch.Name, relative, micros, -batch.Priority, batch.Metadata}
}

func payloads(jobs []store.NewJob) [][]byte {
	list := make([][]byte, len(jobs))
	for i := range jobs {
		list[i] = jobs[i].Payload
	}
	return list
}

// arrays returns the arguments of newRows.
func arrays(jobs []store.NewJob) []any {
	var lists [4][][]byte
	for i := range jobs {
		columns := jobs[i].Columns()
		for n, value := range [...][]byte{columns.JobID, columns.Keys, columns.Line, jobs[i].Payload} {
			if value == nil {
				continue
			}
			if lists[n] == nil {
				lists[n] = make([][]byte, len(jobs))
			}
			lists[n][i] = value
		}
	}
	return []any{lists[0], lists[1], lists[2], lists[3]}
}

func (mover) Claim(c *store.Conn, claim store.Claim, wants []store.Want, got func(*store.Job)) error {
	c.Exec(store.Admit, claim.AdmitArgs()...)
	for _, want := range wants {
		c.Query(store.ScanJobs(claim, want.Queue, got), `UPDATE holdfast_jobs SET state = {running}, worker = ?, claim = ?
			WHERE EXISTS (SELECT FROM holdfast_workers WHERE id = ? AND last_claim = ?)
			AND ctid = ANY (ARRAY (SELECT ctid`+store.DueJobs+`)) RETURNING `+store.JobColumns,
			append([]any{claim.Worker, claim.Number, claim.Worker, claim.Number}, want.DueArgs(want.Count)...)...)
	}
	return nil
}

func (mover) Finish(c *store.Conn, g *store.Group) {
	for _, span := range g.Spans() {
		g.Record(c, store.Clause{SQL: "WITH gone AS (DELETE FROM holdfast_jobs"}.And(span).Then(" RETURNING *) ").And(g.ToHistory(c)).Then("gone"))
	}
}
