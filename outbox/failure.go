package outbox

import (
	"encoding/json"
	"fmt"

	"github.com/holdfast/holdfast/internal/store"
)

// Failure is the payload of the job that a Spec's OnFailure names. It tells of the job that failed.
type Failure[T any] struct {
	ID       int64  `json:"id"`
	Name     string `json:"name"`
	JobID    string `json:"job_id,omitempty"`
	Attempts int    `json:"attempts"`
	Error    string `json:"error"`
	Payload  T      `json:"payload,omitzero"`
	// Undecoded has the stored payload if it is no T, and Payload is then T's zero value.
	Undecoded []byte `json:"undecoded,omitempty"`
}

// addFailureJob gives a failed job's result its successor. If the successor's Spec
// refuses it, that goes into the failed job's error.
func (d *Definition[T]) addFailureJob(result *store.Result) {
	if d.spec.OnFailure == "" {
		return
	}
	batch, err := d.failureJob(result)
	if err != nil {
		result.Reason = storable(fmt.Sprintf("cannot add the failure job %q: %v; after: %s", d.spec.OnFailure, err, result.Reason))
		return
	}
	result.Successor, batch.Metadata = batch, result.Job.Metadata
}

func (d *Definition[T]) failureJob(result *store.Result) (_ *store.Batch, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	failed := result.Job
	failure := Failure[json.RawMessage]{
		ID: failed.ID, Name: failed.Name, JobID: failed.JobID, Attempts: failed.Attempts + 1, Error: result.Reason, Payload: failed.Payload,
	}
	if json.Unmarshal(failed.Payload, new(T)) != nil {
		failure.Payload, failure.Undecoded = nil, failed.Payload
	}
	encoded, err := json.Marshal(failure)
	if err != nil {
		return nil, err
	}
	return d.box.definition(d.spec.OnFailure)(encoded)
}
