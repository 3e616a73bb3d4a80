package outbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/holdfast/holdfast/internal/store"
	"github.com/holdfast/holdfast/outbox/internal/worker"
)

// Job is one attempt at a job, as its handler sees it.
type Job[T any] struct {
	Payload T

	ID    int64 // the same in every attempt, which makes it a good idempotency key
	Name  string
	JobID string // or ""
	// Attempt counts from 1. Snoozes, shutdowns and crashes do not move it on.
	Attempt, MaxAttempts int
	// CreatedAt and DueAt, from which this attempt could have started, are by the database's clock.
	CreatedAt, DueAt time.Time
	// Lag is how long the attempt has waited to start, since it was due or else enqueued.
	Lag      time.Duration
	Priority Priority
	Metadata Metadata // or nil
}

// Handle has this process's worker run fn for each job of this name. A job runs at
// least once, so fn must be safe to repeat, and it should return soon after ctx ends.
//
// nil completes the job. Any other error, or a panic, spends an attempt; see also
// RetryAfter, Permanent and Snooze. A mistake in the options fails Start and Drain.
func (d *Definition[T]) Handle(fn func(ctx context.Context, job *Job[T]) error, options ...HandlerOption) {
	if d.err != nil {
		return // Define has reported it
	}
	h := handling{timeout: clamp(d.spec.Timeout)}
	for _, option := range options {
		if option != nil {
			option.handle(&h)
		}
	}
	err := h.check()
	switch {
	case fn == nil:
		err = errors.New("the handler is nil")
	case d.spec.MutexKeys != nil && h.timeout == 0:
		err = errNoTimeout
	}
	r := &runner[T]{Definition: d, fn: fn, timeout: h.timeout}
	d.box.register(handler{onFailure: d.spec.OnFailure, Handler: worker.Handler{
		Name: d.spec.Name, Concurrency: *cmp.Or(h.concurrency, new(0)), Lane: h.lane, LaneSize: *cmp.Or(h.laneSize, new(0)),
		Limits: d.spec.limits(), Run: r.run,
	}}, d.blame(err))
}

// runner gives the jobs of one name to their handler.
type runner[T any] struct {
	*Definition[T]
	fn      func(context.Context, *Job[T]) error
	timeout time.Duration
}

var errExited = errors.New("the handler called runtime.Goexit")

func (r *runner[T]) run(turn *worker.Turn) {
	err := errExited
	defer func() { r.judge(turn, err) }()
	defer catch(&err)
	err = r.attempt(turn)
}

// catch, when deferred, turns a panic into an error.
func catch(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("panic: %v\n\n%s", cause, debug.Stack())
	}
}

// jobOf returns a claimed job without its payload.
func jobOf[T any](claimed *store.Job, maxAttempts int) *Job[T] {
	return &Job[T]{
		ID: claimed.ID, Name: claimed.Name, JobID: claimed.JobID, Attempt: claimed.Attempts + 1, MaxAttempts: maxAttempts,
		CreatedAt: time.UnixMicro(claimed.CreatedAt), DueAt: time.UnixMicro(claimed.DueAt),
		Priority: Priority(claimed.Priority), Metadata: claimed.DecodeMetadata(),
	}
}

func (r *runner[T]) attempt(turn *worker.Turn) error {
	claimed := turn.Job
	if claimed.CrashedAlone {
		return Permanent(fmt.Errorf("its worker died %d times, the last while running nothing else", claimed.Crashes))
	}
	job := jobOf[T](claimed, r.spec.MaxAttempts)
	if err := json.Unmarshal(claimed.Payload, &job.Payload); err != nil {
		return Permanent(fmt.Errorf("cannot decode the payload: %w", err))
	}
	if r.spec.Lock != nil {
		if lock := r.spec.Lock(job.Payload); lock != nil {
			return r.box.lines.holding(turn, lock, func(ctx context.Context) error { return r.call(ctx, turn, job) })
		}
	}
	return r.call(turn.Context, turn, job)
}

func (r *runner[T]) call(ctx context.Context, turn *worker.Turn, job *Job[T]) error {
	if r.timeout > 0 {
		timed, cancel := context.WithTimeout(ctx, r.timeout)
		defer cancel()
		ctx = worker.Heedful{Context: timed, Source: ctx}
	}
	turn.Started, job.Lag = true, turn.Lag()
	r.box.audience.publish(JobStarted, &turn.Result)
	if len(r.box.aroundHandler) == 0 {
		return r.fn(ctx, job)
	}
	raw := jobOf[json.RawMessage](turn.Job, r.spec.MaxAttempts)
	raw.Payload, raw.Lag = turn.Job.Payload, job.Lag
	return through(ctx, r.box.aroundHandler, raw, func(ctx context.Context) (err error) {
		defer catch(&err)
		return r.fn(ctx, job)
	})
}

// judge fills in the turn's result.
func (r *runner[T]) judge(turn *worker.Turn, err error) {
	if err == nil {
		turn.Outcome, turn.Time = store.Completed, clamp(r.spec.KeepCompleted)
		return
	}
	v, attempt := verdictOf(err), turn.Job.Attempts+1
	switch turn.Err = err; {
	case v.outcome == store.Snoozed || v.outcome == store.Returned:
		turn.Outcome, turn.Time, turn.Err = v.outcome, v.delay, nil
	case turn.Context.Err() != nil: // the error may well be the interruption's doing
		turn.Outcome = store.Returned
	case v.outcome == store.Failed || attempt >= r.spec.MaxAttempts:
		turn.Outcome, turn.Time, turn.Reason = store.Failed, clamp(r.spec.KeepFailed), reason(err)
		r.addFailureJob(&turn.Result)
	case v.timed:
		turn.Outcome, turn.Time, turn.Reason = store.Retrying, v.delay, reason(err)
	default:
		turn.Outcome, turn.Time, turn.Reason = store.Retrying, r.spec.Backoff.Delay(attempt), reason(err)
	}
}

// reason goes through fmt, which survives an Error method that panics, as a nil pointer's may.
func reason(err error) string { return storable(fmt.Sprintf("%s", err)) }
