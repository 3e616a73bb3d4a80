package outbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"unicode/utf8"
)

// Metadata is text that travels with a job, beside its payload, such as a trace's context.
type Metadata = map[string]string

// WithMetadata adds to the job's metadata.
func WithMetadata(metadata Metadata) EnqueueOption {
	return func(e *enqueueing) {
		if e.metadata == nil {
			e.metadata = Metadata{}
		}
		maps.Copy(e.metadata, metadata)
	}
}

// EnqueueCall is one call of Enqueue or EnqueueMany, as middleware sees it.
type EnqueueCall struct {
	Name     string
	Priority Priority
	Payloads []json.RawMessage // to be read only
	// Metadata is never nil. What it has when the last middleware calls next goes with each of the jobs.
	Metadata Metadata
	// Results is filled in when next returns nil.
	Results []Result
}

// EnqueueMiddleware runs around the adding of jobs whose input has been checked.
// It calls next once, or refuses the jobs with an error.
type EnqueueMiddleware func(ctx context.Context, call *EnqueueCall, next func(context.Context) error) error

// HandlerMiddleware runs around each call of a handler, within the job's timeout and lock. What it returns counts
// as the handler's result. next returns a handler's panic as an error. Changes to job do not reach the handler.
type HandlerMiddleware func(ctx context.Context, job *Job[json.RawMessage], next func(context.Context) error) error

// WithEnqueueMiddleware adds middleware for all names. The first is the outermost.
func WithEnqueueMiddleware(middleware ...EnqueueMiddleware) Option {
	return option(func(c *config) { c.aroundEnqueue = append(c.aroundEnqueue, middleware...) })
}

// WithHandlerMiddleware adds middleware for all names. The first is the outermost.
func WithHandlerMiddleware(middleware ...HandlerMiddleware) Option {
	return option(func(c *config) { c.aroundHandler = append(c.aroundHandler, middleware...) })
}

// through calls last inside all of the middleware.
func through[S any, M ~func(context.Context, S, func(context.Context) error) error](
	ctx context.Context, middleware []M, subject S, last func(context.Context) error,
) error {
	switch {
	case len(middleware) == 0:
		return last(ctx)
	case middleware[0] == nil:
		return through(ctx, middleware[1:], subject, last)
	}
	return middleware[0](ctx, subject, func(ctx context.Context) error { return through(ctx, middleware[1:], subject, last) })
}

var (
	errSwallowed = errors.New("enqueue middleware returned nil, but the jobs were not added")
	errRepeated  = errors.New("enqueue middleware called next again after the jobs were added")
)

// encodeMetadata returns nil for none.
func encodeMetadata(metadata Metadata) ([]byte, error) {
	if len(metadata) == 0 {
		return nil, nil
	}
	for key, value := range metadata {
		if !utf8.ValidString(key) || !utf8.ValidString(value) {
			return nil, fmt.Errorf("the metadata under %.32q must be UTF-8", key)
		}
	}
	encoded, err := json.Marshal(metadata)
	if len(encoded) > MaxMetadataBytes {
		return nil, fmt.Errorf("the metadata has %d bytes, over the limit of %d", len(encoded), MaxMetadataBytes)
	}
	return encoded, err
}
