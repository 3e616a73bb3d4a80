package shard

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// Every Sentinel publishes on this channel of every server that it reaches, about every 2 s.
	helloChannel = "__sentinel__:hello"
	helloWait    = 3 * time.Second
)

// sentinelsInTouch reports whether at least half of the Sentinels still reach the primary. The others cannot replace it unseen.
func (s *Shard) sentinelsInTouch(ctx context.Context, sentinels int) bool {
	ctx, cancel := context.WithTimeout(ctx, helloWait)
	defer cancel()
	primary, err := s.primary(ctx)
	if err != nil {
		return false
	}
	hellos := primary.PSubscribe(ctx, helloChannel) // by pattern, or we would count as a Sentinel
	defer hellos.Close()
	defer context.AfterFunc(ctx, func() { _ = hellos.Close() })()

	heard := map[string]bool{}
	for 2*len(heard) < sentinels {
		hello, err := hellos.ReceiveMessage(ctx)
		if err != nil {
			return false
		}
		if words := strings.Split(hello.Payload, ","); len(words) > 2 {
			heard[words[2]] = true // the Sentinel's id
		}
	}
	return true
}

// CheckSentinelRights tries what it takes to count a primary's Sentinels and to listen to them.
func CheckSentinelRights(ctx context.Context, primary redis.UniversalClient) error {
	hellos := primary.PSubscribe(ctx, helloChannel)
	defer hellos.Close()
	_, err := hellos.ReceiveTimeout(ctx, helloWait)
	return errors.Join(err, primary.PubSubNumSub(ctx, helloChannel).Err())
}
