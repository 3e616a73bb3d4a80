package store

import (
	"context"
	"slices"
	"time"
)

// One statement adds at most so many jobs, or just over so many bytes of them,
// which keeps it inside every server's default limits.
const (
	chunkJobs  = 2000
	chunkBytes = 2 << 20
)

// NewJob is a job to be added.
type NewJob struct {
	JobID   string   // may be empty
	Keys    []string // distinct, and at most 255 bytes each
	Gate    string   // from TenantGate, or empty
	Payload []byte

	parked bool // from the start
}

// Batch is jobs that share a name, a time, a priority and metadata.
type Batch struct {
	Name     string
	RunAt    time.Time // unless it is zero, in which case Delay counts
	Delay    time.Duration
	Priority int
	Metadata []byte // nil for none
	Jobs     []NewJob
}

// Queue returns the queue that one of the batch's jobs joins.
func (b *Batch) Queue(job *NewJob) Queue {
	return Queue{Name: b.Name, Keyed: job.State() != statePlain, Priority: b.Priority}
}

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

// Columns is a NewJob as it is stored, with nil for NULL.
type Columns struct{ JobID, Keys, Line []byte }

// Columns returns the job's stored form. A job with one key is in that key's line
// from the start. One with more joins a line only when it is parked.
func (j *NewJob) Columns() (c Columns) {
	if j.JobID != "" {
		c.JobID = []byte(j.JobID)
	}
	for _, key := range j.Keys {
		c.Keys = append(append(c.Keys, byte(len(key))), key...) //nolint:gosec // at most 255
	}
	c.Keys, c.Line = append(c.Keys, j.Gate...), homeLine(j.Keys)
	if j.parked {
		c.Line = c.Keys
	}
	return c
}

func homeLine(keys []string) []byte {
	if len(keys) != 1 {
		return nil
	}
	return []byte(keys[0])
}

// State returns the state in which the job begins.
func (j *NewJob) State() int {
	if j.parked {
		return stateParked
	}
	return Queue{Keyed: len(j.Keys) > 0 || j.Gate != ""}.state()
}

// decodeKeys reads keys that each follow their length, and then a gate, whose first byte is 0.
func decodeKeys(stored []byte) (keys []string, gate string) {
	for len(stored) > 0 && stored[0] != 0 {
		end := min(1+int(stored[0]), len(stored))
		keys, stored = append(keys, string(stored[1:end])), stored[end:]
	}
	return keys, string(stored)
}

// Due returns a and b such that the jobs are due at a × now + b, in microseconds.
func (b *Batch) Due() (relative, micros int64) {
	if b.RunAt.IsZero() {
		return 1, b.Delay.Microseconds()
	}
	return 0, b.RunAt.UnixMicro()
}

// JobIDs returns the job ids in the batch, in the order in which to lock them.
func (b *Batch) JobIDs() (ids []string) {
	for i := range b.Jobs {
		if id := b.Jobs[i].JobID; id != "" {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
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
