package waitqueue

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/holdfast/holdfast/internal/mono"
	"github.com/holdfast/holdfast/internal/shard"
)

// Observe returns once a try for one permit would succeed, or at the next
// release. It takes nothing, and rides out an outage of Redis.
func (q *Queue) Observe(ctx context.Context, options []Option) error {
	s := q.settings.with(options)
	if err := cmp.Or(s.check(), q.check(ctx)); err != nil {
		return err
	}
	ctx, cancel := s.limit(ctx)
	defer cancel()
	for {
		err := q.observe(ctx, s)
		if !startsOver(ctx, err) {
			return err
		}
		if errors.Is(err, shard.ErrRecovering) { // an object has no release to wait for then
			select {
			case <-time.After(longestPlaceInterval / 4):
			case <-ctx.Done():
			}
		}
	}
}

func (q *Queue) observe(ctx context.Context, s settings) error {
	t := &ticket{}
	op := q.op(q.verb("observe", "sight"), 0)
	op.Request.Place = s.place()
	answer, err := q.lane().file(ctx, t, &op, shard.Waiting)
	if err != nil {
		return err
	}
	if !t.hear(answer) {
		if t.discard(); answer.Line == "ok" {
			return nil
		}
		return q.refusal(op, answer.Line)
	}
	err = t.wait(ctx, q.engine.refusing)
	switch {
	case errors.Is(err, errWoken):
		return nil
	case errors.Is(err, errGone) && t.timeLeft(mono.Now()) > 0:
		return nil // it cannot have expired, so it was woken and the notice was lost
	}
	return t.abandon(ctx, err)
}
