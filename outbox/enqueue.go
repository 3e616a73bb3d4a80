package outbox

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/holdfast/holdfast/internal/store"
	"github.com/holdfast/holdfast/outbox/internal/hint"
)

// Result says what became of an enqueued job.
type Result struct {
	// ID is the job's number, which the database gives it.
	ID int64
	// Duplicate says that the job id was taken, by the job with that ID, and nothing was added.
	Duplicate bool
}

// Enqueue adds a job in tx, so that it exists if and only if tx commits.
//
// Bad input is refused before any SQL runs, and a duplicate job id is no error, so
// neither spoils tx. After an error from the database, roll tx back.
func (d *Definition[T]) Enqueue(ctx context.Context, tx Tx, payload T, options ...EnqueueOption) (Result, error) {
	results, err := d.EnqueueMany(ctx, tx, []T{payload}, options...)
	if err != nil {
		return Result{}, err
	}
	return results[0], nil
}

// EnqueueMany is Enqueue for any number of jobs, all or none. The results are in the order of the payloads.
func (d *Definition[T]) EnqueueMany(ctx context.Context, tx Tx, payloads []T, options ...EnqueueOption) ([]Result, error) {
	if err := cmp.Or(d.box.err, d.err, ctx.Err()); err != nil {
		return nil, err
	}
	e := enqueueing{priority: d.spec.Priority}
	for _, option := range options {
		if option != nil {
			option(&e)
		}
	}
	batch, err := d.prepare(payloads, e)
	if err != nil {
		return nil, d.blame(err)
	}
	if len(d.box.aroundEnqueue) == 0 {
		return d.add(ctx, tx, batch, e.metadata)
	}

	call := &EnqueueCall{Name: batch.Name, Priority: e.priority, Metadata: Metadata{}}
	maps.Copy(call.Metadata, e.metadata)
	for _, job := range batch.Jobs {
		call.Payloads = append(call.Payloads, job.Payload)
	}
	var results []Result
	err = through(ctx, d.box.aroundEnqueue, call, func(ctx context.Context) (err error) {
		if results != nil {
			return d.blame(errRepeated)
		}
		own := batch // add changes the jobs, and next may be called again after a failure
		own.Jobs = slices.Clone(batch.Jobs)
		results, err = d.add(ctx, tx, own, call.Metadata)
		call.Results = results
		return err
	})
	if err == nil && results == nil {
		err = d.blame(errSwallowed)
	}
	if err != nil {
		return nil, err
	}
	return results, nil
}

func (d *Definition[T]) add(ctx context.Context, tx Tx, batch store.Batch, metadata Metadata) (_ []Result, err error) {
	if batch.Metadata, err = encodeMetadata(metadata); err != nil {
		return nil, d.blame(err)
	}
	var places []int
	batch.Jobs, places = distinct(batch.Jobs)
	inserted, err := d.box.store.Insert(ctx, tx, batch)
	if err != nil {
		return nil, err
	}
	d.box.announce(ctx, tx, batch, inserted)

	results := make([]Result, len(places))
	for i, place := range places {
		results[i], inserted[place].Duplicate = Result(inserted[place]), true
	}
	return results, nil
}

func (d *Definition[T]) prepare(payloads []T, e enqueueing) (store.Batch, error) {
	batch := store.Batch{Name: d.spec.Name, RunAt: e.runAt, Delay: e.delay, Priority: int(e.priority), Jobs: make([]store.NewJob, len(payloads))}
	if d.spec.MutexKeys != nil && d.spec.Timeout == 0 && !d.box.handles(d.spec.Name) {
		return batch, errNoTimeout
	}
	if err := e.check(len(payloads)); err != nil {
		return batch, err
	}
	for i := range payloads {
		var err error
		batch.Jobs[i], err = d.encode(&payloads[i], e.jobID)
		if err != nil && len(payloads) > 1 {
			err = fmt.Errorf("payload %d: %w", i, err)
		}
		if err != nil {
			return batch, err
		}
	}
	return batch, nil
}

func (d *Definition[T]) encode(payload *T, jobID *string) (store.NewJob, error) {
	encoded, err := json.Marshal(payload)
	if err != nil {
		return store.NewJob{}, fmt.Errorf("cannot encode the payload: %w", err)
	}
	if limit := d.box.maxPayload; len(encoded) > limit {
		return store.NewJob{}, fmt.Errorf("the payload has %d bytes, over the limit of %d; see WithMaxPayload", len(encoded), limit)
	}
	return d.describe(*payload, encoded, jobID)
}

// distinct drops each job whose job id an earlier one has. It returns where each job, or that earlier one, now is.
func distinct(jobs []store.NewJob) (kept []store.NewJob, places []int) {
	kept, places = jobs[:0], make([]int, len(jobs))
	first := map[string]int{}
	for i, job := range jobs {
		place, repeated := first[job.JobID]
		if !repeated {
			place, kept = len(kept), append(kept, job)
		}
		if places[i] = place; job.JobID != "" {
			first[job.JobID] = place
		}
	}
	return kept, places
}

// announce has workers told of new jobs as soon as those are committed.
func (b *Box) announce(ctx context.Context, tx Tx, batch store.Batch, inserted []store.Inserted) {
	if soon := max(b.poll, time.Minute); batch.Delay > soon || time.Until(batch.RunAt) > soon {
		return // a poll sees them in time
	}
	told := make([]hint.Note, 0, 2)
	for i := range batch.Jobs {
		note := batch.Queue(&batch.Jobs[i])
		if inserted[i].Duplicate || slices.Contains(told, note) {
			continue
		}
		told = append(told, note)
		if batch.Delay > 0 || !batch.RunAt.IsZero() {
			note = hint.Note{} // a look at all queues also finds when the next job is due
		}
		switch {
		case store.IsNone(tx):
			b.hub.Announce(note)
		case !b.hub.AnnounceAtCommit(ctx, note) && (len(b.hints) > 0 || b.worker.Load() != nil):
			b.hub.Watch(inserted[i].ID, note)
		}
	}
}
