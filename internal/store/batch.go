package store

import (
	"slices"
	"time"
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

// Plain reports whether no job has keys or a gate.
func (b *Batch) Plain() bool {
	return !slices.ContainsFunc(b.Jobs, func(job NewJob) bool { return job.State() != statePlain })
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
