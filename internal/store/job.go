package store

import (
	"encoding/json"
	"sync"
)

// Job is a claimed job.
type Job struct {
	ID       int64
	Name     string
	JobID    string
	Keys     []string
	Gate     string // its tenant's, or empty
	Priority int
	Metadata []byte
	Payload  []byte // nil for a big one, which Session.Payload reads when its turn comes
	Size     int    // of the payload
	Attempts int    // spent so far
	Crashes  int
	// CrashedAlone says that its last worker died while running nothing else.
	CrashedAlone     bool
	CreatedAt, DueAt int64 // in microseconds, by the database's clock
	Claim            Claim
}

// spareJobs spares the garbage collector, which would otherwise run for every other claim.
var spareJobs = sync.Pool{New: func() any { return new(Job) }}

// Recycle is the last use of a claimed job.
func (j *Job) Recycle() {
	*j = Job{}
	spareJobs.Put(j)
}

// Queue returns the queue that the job came from.
func (j *Job) Queue() Queue {
	return Queue{Name: j.Name, Keyed: len(j.Keys) > 0 || j.Gate != "", Priority: j.Priority}
}

// DecodeMetadata returns the job's metadata, or nil if it has none that can be read.
func (j *Job) DecodeMetadata() (metadata map[string]string) {
	if len(j.Metadata) > 0 {
		_ = json.Unmarshal(j.Metadata, &metadata)
	}
	return metadata
}

// JobColumns is what ScanJobs reads. Leaving big payloads out bounds the size of a claim.
const JobColumns = "id, job_id, " + smallPayload + ", length(payload), attempts, crashes, alone, created_at, due_at, metadata"

// keyedColumns is what scanKeyedJobs reads.
const keyedColumns = JobColumns + ", name, -nice, mutex_keys"

const smallPayload = "CASE WHEN length(payload) <= 32768 THEN payload END"

// ScanJobs returns a reader of JobColumns, for the jobs of one queue without keys.
func ScanJobs(claim Claim, from Queue, got func(*Job)) func(Row) error {
	return scanInto(&Job{Claim: claim, Name: from.Name, Priority: from.Priority}, got)
}

func scanKeyedJobs(claim Claim, got func(*Job)) func(Row) error {
	j := &Job{Claim: claim}
	var keys []byte
	return scanInto(j, func(job *Job) {
		job.Keys, job.Gate = decodeKeys(keys)
		got(job)
	}, &j.Name, &j.Priority, &keys)
}

// scanInto reads JobColumns, and then more, into j. It passes on a copy for each row.
func scanInto(j *Job, got func(*Job), more ...any) func(Row) error {
	var jobID []byte
	columns := append([]any{&j.ID, &jobID, &j.Payload, &j.Size, &j.Attempts, &j.Crashes, &j.CrashedAlone, &j.CreatedAt, &j.DueAt, &j.Metadata}, more...)
	return func(row Row) error {
		if err := row.Scan(columns...); err != nil {
			return err
		}
		j.JobID = string(jobID)
		job := spareJobs.Get().(*Job) //nolint:forcetypeassert // it has nothing else
		*job = *j
		got(job)
		return nil
	}
}
