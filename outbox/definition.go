package outbox

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/internal/store"
)

// Definition is a Spec on a Box. It is safe for concurrent use.
type Definition[T any] struct {
	door
	box  *Box
	spec Spec[T]
	err  error // the Spec's
}

// Define adds a kind of job to a Box. It does no I/O. A mistake in the Spec fails
// each Enqueue of it, and the Box's Start and Drain.
func Define[T any](box *Box, spec Spec[T]) *Definition[T] {
	d := &Definition[T]{box: box, spec: spec.withDefaults()}
	d.err = d.blame(d.spec.check())
	d.door = box.doorFor(spec.Name, d.err)
	box.define(spec.Name, d.fromJSON, d.err)
	return d
}

// Name returns the jobs' name.
func (d *Definition[T]) Name() string { return d.spec.Name }

func (d *Definition[T]) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("outbox: job %.64q: %w", d.spec.Name, err)
}

// describe returns the job for a payload and its encoding, with the given job id if there is one.
func (d *Definition[T]) describe(payload T, encoded []byte, jobID *string) (store.NewJob, error) {
	job := store.NewJob{Payload: encoded}
	if jobID != nil {
		job.JobID = *jobID
	} else if d.spec.JobID != nil {
		job.JobID = d.spec.JobID(payload)
	}
	if d.spec.MutexKeys != nil {
		job.Keys = slices.Compact(slices.Sorted(slices.Values(d.spec.MutexKeys(payload))))
	}
	if d.spec.Tenant != nil {
		job.Gate = store.TenantGate(d.spec.Name, d.spec.Tenant(payload))
	}
	if len(job.Keys) > MaxMutexKeys {
		return job, fmt.Errorf("it has %d mutex keys, over the limit of %d", len(job.Keys), MaxMutexKeys)
	}
	for _, key := range job.Keys {
		if err := checkText("the mutex key", key); err != nil {
			return job, err
		}
		if strings.HasPrefix(key, store.GatePrefix) {
			return job, fmt.Errorf("the mutex key %.32q has a beginning that is reserved", key)
		}
	}
	if job.JobID == "" {
		return job, nil
	}
	return job, checkText("the job id", job.JobID)
}

// batchOf returns one job as a batch, with the Spec's priority.
func (d *Definition[T]) batchOf(job store.NewJob) *store.Batch {
	return &store.Batch{Name: d.spec.Name, Priority: int(d.spec.Priority), Jobs: []store.NewJob{job}}
}

// fromJSON is describe for a payload that another definition has encoded.
func (d *Definition[T]) fromJSON(encoded []byte) (*store.Batch, error) {
	var payload T
	if json.Unmarshal(encoded, &payload) != nil {
		return d.batchOf(store.NewJob{Payload: encoded}), nil //nolint:nilerr // it fails, with the reason, when its turn comes
	}
	job, err := d.describe(payload, encoded, nil)
	return d.batchOf(job), err
}
