package outbox

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast/holdfast/internal/store"
)

// Spec describes the jobs of one name, whose payloads are T encoded as JSON. It is a
// plain value, which producers and workers can share. Only Name is required.
type Spec[T any] struct {
	Name string

	// MaxAttempts is how often the handler may fail before the job does. The default is 20.
	MaxAttempts int
	// Backoff spaces the attempts. The default is Exponential(time.Second, time.Hour).
	Backoff Backoff
	// Timeout ends the handler's context. There is none by default, but jobs with mutex keys need one.
	Timeout time.Duration

	// Priority is that of the jobs, unless WithPriority gives another.
	Priority Priority

	// ClusterConcurrency is how many of the jobs may run at once in all processes together,
	// and ClusterRate how many may start. There is no limit by default.
	ClusterConcurrency int
	ClusterRate        Rate
	// Tenant returns whose job it is: any text, the empty one included. TenantConcurrency and TenantRate
	// limit each tenant's jobs of this name in the same way. A tenant at its limit holds up no other.
	Tenant            func(T) string
	TenantConcurrency int
	TenantRate        Rate

	// JobID returns a job's id, or "" for none. See WithJobID.
	JobID func(T) string
	// MutexKeys returns up to 10 keys. Jobs that share one never overlap, whatever their names.
	MutexKeys func(T) []string
	// Lock returns a lock to hold while the handler runs, or nil. The bridge package makes them.
	Lock func(T) Lock

	// OnFailure names the job to add when one of these fails for good. Its payload is a
	// Failure[T], and each process that handles this name must Define that one too.
	OnFailure string

	// KeepCompleted and KeepFailed are how long finished jobs, and with them their job
	// ids, are kept. The defaults are an hour and 30 days.
	KeepCompleted, KeepFailed time.Duration
}

func (s Spec[T]) withDefaults() Spec[T] {
	s.MaxAttempts = cmp.Or(s.MaxAttempts, 20)
	s.Backoff = cmp.Or(s.Backoff, Exponential(time.Second, time.Hour))
	s.KeepCompleted = cmp.Or(s.KeepCompleted, time.Hour)
	s.KeepFailed = cmp.Or(s.KeepFailed, 30*24*time.Hour)
	return s
}

func (s Spec[T]) check() error {
	const forever = time.Duration(1<<63 - 1)
	err := cmp.Or(
		checkName("the Spec's Name", s.Name),
		checkRange("MaxAttempts", s.MaxAttempts, 1, 1<<31-1),
		s.Backoff.check(),
		s.Priority.check(),
		s.checkLimits(),
		checkRange("Timeout", s.Timeout, 0, forever),
		checkRange("KeepCompleted", s.KeepCompleted, 0, forever),
		checkRange("KeepFailed", s.KeepFailed, 0, forever))
	switch {
	case err != nil || s.OnFailure == "":
		return err
	case s.OnFailure == s.Name:
		return errors.New("OnFailure must be another name")
	}
	return checkName("OnFailure", s.OnFailure)
}

var errNoTimeout = errors.New("jobs with MutexKeys need a Timeout, so that none keeps its keys for ever")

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
