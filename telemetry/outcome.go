package telemetry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	semconv "go.opentelemetry.io/otel/semconv/v1.44.0"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/outbox"
)

// ending is how an enqueue or an attempt ended. It has no error's text, which may quote a payload or a password.
type ending struct {
	outcome   string
	errorType string // or "" if it is no failure
}

// judge reads a handler's result as the outbox does.
func judge(ctx context.Context, job *outbox.Job[json.RawMessage], err error) ending {
	if err == nil {
		return ending{outcome: "completed"}
	}
	snoozed, permanent, cause := outbox.IsSnooze(err), outbox.IsPermanent(err), context.Cause(ctx)
	lockLost := errors.Is(cause, holdfast.ErrLost)
	if lockLost {
		err = cause // the handler may know only that its context has ended
	}
	switch {
	case snoozed:
		return ending{outcome: "snoozed"}
	case errors.Is(cause, outbox.ErrCancelled):
		return ending{outcome: "cancelled"}
	case errors.Is(ctx.Err(), context.Canceled) && !lockLost:
		return ending{outcome: "interrupted"}
	case permanent:
		return ending{outcome: "failed", errorType: errorType(err)}
	}
	return failure(job, errorType(err))
}

// failure is the ending of an attempt that is spent.
func failure(job *outbox.Job[json.RawMessage], errorType string) ending {
	if job.Attempt >= job.MaxAttempts {
		return ending{outcome: "failed", errorType: errorType}
	}
	return ending{outcome: "retrying", errorType: errorType}
}

// verdictType is that of the errors from Snooze, Permanent and RetryAfter, which say nothing of a failure's kind.
var verdictType = reflect.TypeOf(outbox.Snooze(0))

// errorType names err's kind, of which a program has few.
func errorType(err error) (kind string) {
	defer func() {
		if recover() != nil { // of a method on a nil pointer
			kind = fmt.Sprintf("%T", err)
		}
	}()
	for inner := err; inner != nil; inner = errors.Unwrap(inner) {
		if reflect.TypeOf(inner) == verdictType {
			err = errors.Unwrap(inner)
		}
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return "timeout"
	case errors.Is(err, holdfast.ErrLost):
		return "lock_lost"
	case strings.HasPrefix(err.Error(), "panic: "):
		return "panic"
	}
	return semconv.ErrorType(err).Value.AsString()
}
