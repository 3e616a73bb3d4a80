package outbox

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast/holdfast/internal/store"
)

// RetryAfter is an error that spends an attempt, and makes the next one due after d
// in place of the backoff. A handler may wrap it further.
func RetryAfter(d time.Duration, err error) error {
	return &verdictError{outcome: store.Retrying, delay: clamp(d), timed: true, cause: cmp.Or(err, errors.New("the handler asked for a retry"))}
}

// Permanent is an error that fails the job for good, whatever attempts it has left.
func Permanent(err error) error {
	return &verdictError{outcome: store.Failed, cause: cmp.Or(err, errors.New("the handler gave up"))}
}

// Snooze is an error that makes the job due again after d, and spends no attempt.
func Snooze(d time.Duration) error {
	return &verdictError{outcome: store.Snoozed, delay: clamp(d), cause: fmt.Errorf("snoozed for %v", d)}
}

// IsSnooze reports whether a handler that returns err has its job snoozed. It is for middleware.
func IsSnooze(err error) bool { return verdictOf(err).outcome == store.Snoozed }

// IsPermanent reports whether a handler that returns err fails its job for good. It is for middleware.
func IsPermanent(err error) bool { return verdictOf(err).outcome == store.Failed }

// verdictError is an error that says what is to become of its job.
type verdictError struct {
	outcome store.Outcome
	delay   time.Duration
	timed   bool
	cause   error
}

func (v *verdictError) Error() string { return v.cause.Error() }

func (v *verdictError) Unwrap() error { return v.cause }

// verdictOf returns the verdict in err, which is a retry if it has none.
func verdictOf(err error) (v verdictError) {
	v.outcome = store.Retrying
	defer func() { _ = recover() }() // of an Unwrap method on a nil pointer
	if found, ok := errors.AsType[*verdictError](err); ok {
		v = *found
	}
	return v
}
