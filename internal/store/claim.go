package store

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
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

// DueJobs locks the front of a queue unless its name is paused, given Want.DueArgs.
const DueJobs = ` FROM holdfast_jobs {by queue} WHERE {queued} AND state = ? AND name = ? AND nice = ? AND due_at BETWEEN ? AND {now}
	AND (SELECT count(*) FROM holdfast_pauses AS p WHERE p.name = ?) = 0
	ORDER BY due_at, id LIMIT ? {skip locked}`

// DueArgs returns the arguments of DueJobs.
func (w Want) DueArgs(limit int) []any {
	return []any{w.state(), w.Name, -w.Priority, w.From, w.Name, limit}
}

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
		job := spareJobs.Get().(*Job)
		*job = *j
		got(job)
		return nil
	}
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
