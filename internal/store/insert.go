package store

import "context"

// One statement adds at most so many jobs, or just over so many bytes of them,
// which keeps it inside every server's default limits.
const (
	chunkJobs  = 2000
	chunkBytes = 2 << 20
)

// parkFollowers parks each due job that has an earlier one of its tenant in the batch, so
// that other tenants' jobs need not wait while a worker parks a flood. The first leads: its
// round wakes them. It reports whether there are any.
func (b *Batch) parkFollowers() (found bool) {
	if b.Delay > 0 || !b.RunAt.IsZero() {
		return false
	}
	led := map[string]bool{}
	for i := range b.Jobs {
		if job := &b.Jobs[i]; job.Gate != "" && len(job.Keys) == 0 { // one with keys belongs in their line
			job.parked, led[job.Gate] = led[job.Gate], true
			found = found || job.parked
		}
	}
	return found
}

// replaceLeaders wakes a tenant's first job that was added, where the one that was to lead is a duplicate.
func (b *Batch) replaceLeaders(c *Conn, out []Inserted) error {
	leaderless := map[string]bool{}
	for i := range b.Jobs {
		switch job := &b.Jobs[i]; {
		case !job.parked && len(job.Keys) == 0:
			leaderless[job.Gate] = out[i].Duplicate
		case job.parked && leaderless[job.Gate] && !out[i].Duplicate:
			leaderless[job.Gate] = false
			c.Exec("UPDATE holdfast_jobs {by key} SET state = {keyed}, line = NULL WHERE id = ?", out[i].ID)
		}
	}
	return c.Flush()
}

// Inserted says what became of a NewJob.
type Inserted struct {
	ID        int64
	Duplicate bool
}

// Insert adds jobs whose job ids all differ.
func (s *Store) Insert(ctx context.Context, tx Tx, batch Batch) ([]Inserted, error) {
	out := make([]Inserted, len(batch.Jobs))
	followers := batch.parkFollowers()
	insert := s.verifying(func(c *Conn) error {
		if err := s.insert(c, batch, out); err != nil || !followers {
			return err
		}
		return batch.replaceLeaders(c, out)
	})
	switch {
	case !tx.none:
		c, err := s.open(ctx, tx)
		if err != nil || len(out) == 0 {
			return out, err
		}
		if s.Adopt != nil {
			s.Adopt(c)
		}
		return out, Explain(insert(c), migrateOutbox)
	case len(out) == 0:
		return out, nil
	case len(out) == 1 && batch.Jobs[0].JobID == "":
		return out, s.run(ctx, s.Pool, insert)
	}
	return out, s.transact(ctx, s.Pool, insert)
}

func (s *Store) insert(c *Conn, batch Batch, out []Inserted) error {
	clear(out)
	for rest := batch.Jobs; len(rest) > 0; {
		n, size := 0, 0
		for ; n < min(len(rest), chunkJobs) && size < chunkBytes; n++ {
			size += len(rest[n].Payload) + len(batch.Metadata) + 256*(len(rest[n].Keys)+2)
		}
		batch.Jobs, rest = rest[:n], rest[n:]
		if err := s.Mover.Insert(c, batch, out[:n]); err != nil {
			return err
		}
		out = out[n:]
	}
	return nil
}

// TakenIDs returns the job that has each of the given job ids.
func TakenIDs(c *Conn, name string, jobIDs []string) (map[string]int64, error) {
	return jobsWithIDs(c, name, jobIDs, " {latest}")
}

func jobsWithIDs(c *Conn, name string, jobIDs []string, locking string) (map[string]int64, error) {
	taken := make(map[string]int64, len(jobIDs))
	c.Query(func(row Row) error {
		var jobID []byte
		var id int64
		err := row.Scan(&jobID, &id)
		taken[string(jobID)] = id
		return err
	}, "{by index} SELECT job_id, id FROM holdfast_job_ids {by key} WHERE name = ? AND job_id IN (?)"+locking, name, Bytes(jobIDs))
	return taken, c.Flush()
}

// Visible returns those of the given jobs that are committed and not yet finished.
func (s *Store) Visible(ctx context.Context, ids []int64) (visible []int64, err error) {
	err = s.run(ctx, s.Pool, lone(Into(&visible), "{by index} SELECT id FROM holdfast_jobs {by key} WHERE id IN (?)", ids))
	return visible, err
}
