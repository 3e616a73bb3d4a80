// Package inbox keeps a client's one subscriber connection alive.
package inbox

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	pingEvery = 2 * time.Second
	// silenceLimit is how long a connection may go without even a pong.
	silenceLimit = 5 * time.Second
	redialPause  = 100 * time.Millisecond
)

// Inbox delivers the messages on a fixed set of channels. It reads the
// connection itself, because go-redis's Channel drops messages unannounced and
// does not notice a connection that has died silently.
type Inbox struct {
	Client   redis.UniversalClient
	Channels []string

	// Message is called for each message, in order. It must not block.
	Message func(payload string)
	// Resumed is called after messages may have been lost, before any later one.
	Resumed func()
	// Redial, if not nil, asks for a new connection: one that answers pings may yet be to the wrong server.
	Redial <-chan struct{}
}

// Run delivers messages until ctx ends. It reports to started, once, whether
// the first connection is live, and gives up if it is not.
func (in *Inbox) Run(ctx context.Context, started func(error)) {
	live := false
	err := in.listen(ctx, func() {
		live = true
		started(nil)
	})
	if !live {
		started(err)
		return
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(redialPause):
			// On Cluster the first channel picks the node, and any node will do.
			in.Channels = slices.Concat(in.Channels[1:], in.Channels[:1])
			_ = in.listen(ctx, in.Resumed) // whatever the error, the cure is a new connection
		}
	}
}

// listen reads one connection until it fails. It calls live once the server has
// confirmed every channel.
func (in *Inbox) listen(ctx context.Context, live func()) error {
	pubsub := in.Client.Subscribe(ctx)
	var pinger sync.WaitGroup
	defer pinger.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	pinger.Go(func() { in.pingThenClose(ctx, pubsub) })

	if err := pubsub.Subscribe(ctx, in.Channels...); err != nil {
		return err
	}
	for {
		received, err := pubsub.ReceiveTimeout(ctx, silenceLimit)
		if err != nil {
			return err
		}
		switch m := received.(type) {
		case *redis.Message:
			in.Message(m.Payload)
		case *redis.Subscription:
			// go-redis may also reconnect by itself, which shows only here.
			if m.Count == len(in.Channels) {
				live()
				live = in.Resumed
			}
		}
	}
}

func (in *Inbox) pingThenClose(ctx context.Context, pubsub *redis.PubSub) {
	defer pubsub.Close()
	ticker := time.NewTicker(pingEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			_ = pubsub.Ping(ctx) // the reader notices a missing pong
		case <-in.Redial:
			return
		case <-ctx.Done():
			return
		}
	}
}
