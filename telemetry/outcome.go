package telemetry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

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
	verdict, cause := verdictIn(err), context.Cause(ctx)
	lockLost := errors.Is(cause, holdfast.ErrLost)
	if lockLost {
		err = cause // the handler may know only that its context has ended
	}
	switch {
	case isSnooze(verdict):
		return ending{outcome: "snoozed"}
	case errors.Is(cause, outbox.ErrCancelled):
		return ending{outcome: "cancelled"}
	case errors.Is(ctx.Err(), context.Canceled) && !lockLost:
		return ending{outcome: "interrupted"}
	case isPermanent(verdict):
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

// verdictIn returns the outermost error in err that Snooze, Permanent or RetryAfter has made, or nil.
// Their type is private, so they are told apart by making them again.
func verdictIn(err error) (verdict error) {
	defer func() { _ = recover() }() // of an Unwrap method on a nil pointer
	if target := reflect.New(reflect.TypeOf(outbox.Snooze(0))); errors.As(err, target.Interface()) {
		verdict, _ = reflect.TypeAssert[error](target.Elem())
	}
	return verdict
}

func isPermanent(verdict error) bool {
	return reflect.DeepEqual(verdict, outbox.Permanent(errors.Unwrap(verdict)))
}

func isSnooze(verdict error) bool {
	message := fmt.Sprint(verdict)
	d, err := time.ParseDuration(message[strings.LastIndex(message, " ")+1:])
	return err == nil && reflect.DeepEqual(verdict, outbox.Snooze(d))
}

// errorType names err's kind, of which a program has few.
func errorType(err error) (kind string) {
	defer func() {
		if recover() != nil { // of a method on a nil pointer
			kind = fmt.Sprintf("%T", err)
		}
	}()
	switch verdict := verdictIn(err); {
	case errors.Is(err, context.DeadlineExceeded):
		return "timeout"
	case errors.Is(err, holdfast.ErrLost):
		return "lock_lost"
	case verdict != nil:
		return errorType(errors.Unwrap(verdict))
	case strings.HasPrefix(err.Error(), "panic: "):
		return "panic"
	}
	return semconv.ErrorType(err).Value.AsString()
}
