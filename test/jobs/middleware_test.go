package jobs_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast/holdfast/internal/testdb"
	"github.com/holdfast/holdfast/outbox"
)

type traceKey struct{}

func TestMiddlewareCarriesMetadataFromEnqueueToEveryAttempt(t *testing.T) {
	each(t, func(e env) {
		steps := make(chan string, 100)
		stamp := func(label string) outbox.EnqueueMiddleware {
			return func(ctx context.Context, call *outbox.EnqueueCall, next func(context.Context) error) error {
				call.Metadata["trace"] += label
				err := next(ctx)
				steps <- fmt.Sprintf("%s %s %s %d", label, call.Name, call.Payloads, len(call.Results))
				return err
			}
		}
		restore := func(ctx context.Context, j *outbox.Job[json.RawMessage], next func(context.Context) error) error {
			err := next(context.WithValue(ctx, traceKey{}, j.Metadata["trace"]))
			steps <- fmt.Sprintf("%s %d %.11v", j.Name, j.Attempt, err)
			return err
		}
		box := e.box(outbox.WithEnqueueMiddleware(stamp("a"), nil), outbox.WithEnqueueMiddleware(stamp("b")), outbox.WithHandlerMiddleware(restore))
		d := outbox.Define(box, spec{Name: "plain", MaxAttempts: 2, Backoff: outbox.Fixed(0), OnFailure: "refund"})
		refunds := record(outbox.Define(box, outbox.Spec[outbox.Failure[task]]{Name: "refund", Priority: 9}))
		d.Handle(func(ctx context.Context, _ *job) error { panic(ctx.Value(traceKey{})) })

		given := outbox.Metadata{"trace": "ü'"}
		e.enqueue(d, key(1), outbox.WithMetadata(given))
		e.drain(box, 1, 1)
		for _, want := range []string{`b plain [{"N":1}] 1`, `a plain [{"N":1}] 1`, "plain 1 panic: ü'ab", "plain 2 panic: ü'ab", "refund 1 <nil>"} {
			assert.Equal(e, want, receive(e, steps))
		}
		refund := receive(e, refunds)
		assert.Equal(e, []any{outbox.Metadata{"trace": "ü'ab"}, outbox.Priority(9)}, []any{refund.Metadata, refund.Priority})
		assert.Equal(e, outbox.Metadata{"trace": "ü'"}, given)
	})
}

func TestEnqueueMiddlewareCannotLoseOrRepeatAJob(t *testing.T) {
	each(t, func(e env) {
		type next = func(context.Context) error
		for want, middleware := range map[string]outbox.EnqueueMiddleware{
			"not today":           func(context.Context, *outbox.EnqueueCall, next) error { return errors.New("not today") },
			"jobs were not added": func(context.Context, *outbox.EnqueueCall, next) error { return nil },
			"called next again":   func(ctx context.Context, _ *outbox.EnqueueCall, n next) error { return errors.Join(n(ctx), n(ctx)) },
			"over the limit of 8192": func(ctx context.Context, call *outbox.EnqueueCall, n next) error {
				call.Metadata["big"] = strings.Repeat("x", 9000)
				return n(ctx)
			},
			"must be UTF-8": func(ctx context.Context, call *outbox.EnqueueCall, n next) error {
				call.Metadata["odd"] = "\xff"
				return n(ctx)
			},
		} {
			_, err := outbox.Define(e.box(outbox.WithEnqueueMiddleware(middleware)), plain).Enqueue(e.ctx, outbox.NoTx, task{})
			assert.ErrorContains(e, err, want)
		}
		assert.Equal(e, "1", e.count("holdfast_jobs"))
	}, testdb.SQLite)
}
