package store

import (
	"context"
	"fmt"
)

// Record is all that is known of a job, live or finished.
type Record struct {
	Job                   // of its Claim only the Worker, and its DueAt only while it is live
	Class                 Class
	Cancelling            bool
	FinishedAt, ExpiresAt int64
	Errors                []AttemptError

	erred bool
}

// Each begins a query for scanRecords, given what to read for the payload.
const (
	recordColumns = "SELECT id, name, job_id, mutex_keys, %s, length(payload), attempts, crashes, created_at, -nice, metadata, error IS NOT NULL, "
	liveRecords   = recordColumns + liveClass + `, due_at, worker, 0, 0,
		(SELECT count(*) FROM holdfast_cancels AS x WHERE x.worker = j.worker AND x.claim = j.claim AND x.id = j.id) FROM holdfast_jobs AS j`
	finishedRecords = recordColumns + "4 + outcome, 0, 0, finished_at, expires_at, 0 FROM holdfast_history {by shelf}"
)

// reader collects records.
type reader struct {
	*Conn
	payload string // the column, or smallPayload
	records []Record
}

func (r *reader) scan(row Row) error {
	var rec Record
	var jobID, keys []byte
	var cancels int
	err := row.Scan(&rec.ID, &rec.Name, &jobID, &keys, &rec.Payload, &rec.Size, &rec.Attempts, &rec.Crashes, &rec.CreatedAt, &rec.Priority,
		&rec.Metadata, &rec.erred, &rec.Class, &rec.DueAt, &rec.Claim.Worker, &rec.FinishedAt, &rec.ExpiresAt, &cancels)
	rec.JobID, rec.Cancelling = string(jobID), cancels > 0
	rec.Keys, rec.Gate = decodeKeys(keys)
	r.records = append(r.records, rec)
	return err
}

func (r *reader) live(ids []int64) {
	r.Query(r.scan, "{by index} "+fmt.Sprintf(liveRecords, r.payload)+" {by key} WHERE id IN (?)", ids)
}

func (r *reader) finished(name string, ids []int64) {
	r.Query(r.scan, "{by index} "+fmt.Sprintf(finishedRecords, r.payload)+" WHERE name = ? AND outcome IN (0, 1, 2) AND id IN (?)", name, ids)
}

// find adds a job's record if there is one. name may be empty.
func (r *reader) find(name string, id int64) error {
	before, ids := len(r.records), []int64{id}
	// A job that is retried between the first two looks is found by the third.
	for look := 0; look < 3 && len(r.records) == before; look++ {
		if look != 1 {
			r.live(ids)
		} else if names, err := historyNames(r.Conn, name); err == nil {
			for _, name := range names {
				r.finished(name, ids)
			}
		}
		if err := r.Flush(); err != nil {
			return err
		}
	}
	return nil
}

// records runs fn, and returns the records that it has read, with their errors.
func (s *Store) records(ctx context.Context, payload string, fn func(*reader) error) ([]Record, error) {
	r := &reader{payload: payload}
	err := s.read(ctx, func(c *Conn) error {
		r.Conn = c
		if err := fn(r); err != nil {
			return err
		}
		return r.addErrors()
	})
	return r.records, err
}

// Get returns the record of one job, or none.
func (s *Store) Get(ctx context.Context, id int64) ([]Record, error) {
	return s.records(ctx, "payload", func(r *reader) error { return r.find("", id) })
}

// ByJobID returns the jobs that have a job id, under one name or else under any. It leaves big payloads out.
func (s *Store) ByJobID(ctx context.Context, name, jobID string) ([]Record, error) {
	return s.records(ctx, smallPayload, func(r *reader) error {
		names, err := namesIn(r.Conn, "holdfast_job_ids {by key} WHERE TRUE", name)
		for _, name := range names {
			taken, err := jobsWithIDs(r.Conn, name, []string{jobID}, "")
			if id := taken[jobID]; err == nil && id != 0 {
				err = r.find(name, id)
			}
			if err != nil {
				return err
			}
		}
		return err
	})
}
