package store

// keptErrors is how many of a job's latest errors its record has. The older ones are
// deleted after each so many attempts, and when Retry begins the count anew.
const keptErrors = 100

// AttemptError is why one attempt failed.
type AttemptError struct {
	Attempt int
	At      int64
	Text    string
}

// noteErrors adds the attempt's error to those of each job.
func (g *Group) noteErrors(c *Conn) error {
	insert := Clause{SQL: "INSERT {ignore} INTO holdfast_errors (id, failed_at, attempt, error) SELECT id, {now}, attempts + 1, "}.
		And(g.reason(c)).Then(" FROM holdfast_jobs {by key}").And(g.StillClaimed())
	c.Exec(insert.SQL+" {for update} {do nothing}", insert.Args...)
	return pruneErrors(c, g.crowded)
}

// pruneErrors deletes the errors that the jobs' records no longer have.
func pruneErrors(c *Conn, ids []int64) error {
	if len(ids) == 0 {
		return nil
	}
	oldestKept := map[int64]AttemptError{}
	c.Query(func(row Row) error {
		var id int64
		var e AttemptError
		err := row.Scan(&id, &e.At, &e.Attempt)
		oldestKept[id] = e
		return err
	}, `SELECT id, failed_at, attempt FROM (
			SELECT id, failed_at, attempt, row_number() OVER (PARTITION BY id ORDER BY failed_at DESC, attempt DESC) AS place
			FROM holdfast_errors {by key} WHERE id IN (?)
		) AS e WHERE place = ?`, ids, keptErrors)
	err := c.Flush()
	for id, e := range oldestKept {
		c.Exec("DELETE {t} FROM holdfast_errors AS t {by key} WHERE id = ? AND (failed_at, attempt) < (?, ?)", id, e.At, e.Attempt)
	}
	return err
}

// addErrors reads the errors of the records that have any.
func (r *reader) addErrors() error {
	if err := r.Flush(); err != nil {
		return err
	}
	var ids []int64
	records := map[int64]*Record{}
	for i := range r.records {
		if rec := &r.records[i]; rec.erred {
			ids, records[rec.ID] = append(ids, rec.ID), rec
		}
	}
	if len(ids) == 0 {
		return nil
	}
	r.Query(func(row Row) error {
		var id int64
		var e AttemptError
		if err := row.Scan(&id, &e.At, &e.Attempt, &e.Text); err != nil {
			return err
		}
		rec := records[id]
		rec.Errors = append(rec.Errors[max(0, len(rec.Errors)+1-keptErrors):], e)
		return nil
	}, "{by index} SELECT id, failed_at, attempt, error FROM holdfast_errors {by key} WHERE id IN (?) ORDER BY id, failed_at, attempt", ids)
	return r.Flush()
}
