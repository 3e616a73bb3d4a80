// Package redishint wakes an outbox's workers through Redis, on any store and across machines.
//
//	box := outbox.New(store, outbox.WithHints(redishint.New(rdb)))
//
// Give it to producers and to workers. No job is kept in Redis: while that is away, jobs wait for the poll.
package redishint

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/holdfast/holdfast/internal/inbox"
	"github.com/holdfast/holdfast/outbox"
)

// New returns wake-ups by publish and subscribe, for outbox.WithHints. It borrows
// rdb, and never closes or reconfigures it. Redis stores nothing, and while it is
// away jobs only start later.
func New(rdb redis.UniversalClient) outbox.Hints { return hints{rdb} }

type hints struct{ rdb redis.UniversalClient }

var errNoClient = fmt.Errorf("%w: the Redis client is nil", errors.ErrUnsupported)

// channel has the database's number in it, which publishing by itself ignores.
func (h hints) channel(topic string) string {
	db := 0
	if client, ok := h.rdb.(*redis.Client); ok {
		db = client.Options().DB
	}
	return fmt.Sprintf("holdfast:outbox:%d:%s", db, topic)
}

func (h hints) Send(ctx context.Context, topic, message string) error {
	if h.rdb == nil {
		return errNoClient
	}
	return h.rdb.Publish(ctx, h.channel(topic), message).Err()
}

func (h hints) Listen(ctx context.Context, topic string, heard func(string)) (err error) {
	if h.rdb == nil {
		return errNoClient
	}
	in := inbox.Inbox{Client: h.rdb, Channels: []string{h.channel(topic)}, Message: heard, Resumed: func() { heard("") }}
	in.Run(ctx, func(failure error) {
		if err = failure; err == nil {
			heard("")
		}
	})
	return err
}
