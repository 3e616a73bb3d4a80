// Package server connects to Redis and decides whether it can keep locks safely.
package server

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/holdfast/holdfast/internal/shard"
)

var errSentinel = errors.New("holdfast: this is a Sentinel; add master_name=NAME to the URL's options")

// Dial returns a client for a Redis URL, or a bare host:port, once it has seen what
// kind of server is there. ctx bounds only that. Its errors never show a password.
func Dial(ctx context.Context, url string) (redis.UniversalClient, error) {
	t, err := parse(url, single)
	if err != nil {
		return nil, err
	}
	if t.single == nil {
		return t.connect(ctx)
	}
	switch mode, err := modeOf(ctx, *t.single); {
	case err != nil:
		return nil, err
	case mode == sentinel:
		return nil, errSentinel
	case mode == cluster && t.single.Network == "tcp":
		if t, err = parse(url, cluster); err != nil {
			return nil, err
		}
		return t.connect(ctx)
	}
	return redis.NewClient(t.single), nil
}

// connect returns a client of Sentinels or of a Cluster that has found a primary.
func (t target) connect(ctx context.Context) (rdb redis.UniversalClient, err error) {
	if t.sentinel != nil {
		rdb = redis.NewFailoverClient(t.sentinel)
	} else {
		rdb = redis.NewClusterClient(t.cluster)
	}
	if err = ask(ctx, rdb, redis.NewStatusCmd(ctx, "ping")); err != nil {
		go rdb.Close() // which waits until a silent Sentinel has timed out
		return nil, t.explain(ctx, err)
	}
	return rdb, nil
}

// explain names the mistake in the URL that is behind an error, if there is one.
func (t target) explain(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
	case t.cluster != nil:
		for _, addr := range t.cluster.Addrs {
			node := redis.Options{
				Addr: addr, Username: t.cluster.Username, Password: t.cluster.Password, TLSConfig: t.cluster.TLSConfig,
				DialTimeout: t.cluster.DialTimeout, DialerRetries: 1, MaxRetries: -1,
			}
			if mode, _ := modeOf(ctx, node); mode == sentinel {
				return errSentinel
			} else if mode != "" {
				break
			}
		}
	case errors.Is(err, redis.Nil): // the name is not shown, as a mistyped URL can put a password in it
		return errors.New("holdfast: the Sentinels do not know the URL's master name; SENTINEL MASTERS lists those that they do")
	case strings.Contains(err.Error(), "unknown command"):
		return errors.New("holdfast: the URL has a master name, but its server is not a Sentinel")
	case redis.IsAuthError(err):
		return fmt.Errorf("%w (the options for the Sentinels are sentinel_username and sentinel_password, "+
			"and those for the data nodes are username and password)", err)
	}
	return err
}

// modeOf asks one server what it is, by HELLO, which no ACL can forbid.
func modeOf(ctx context.Context, options redis.Options) (mode, error) {
	options.DB = 0 // Sentinels and Clusters refuse any other
	rdb := redis.NewClient(&options)
	defer rdb.Close()
	hello := redis.NewMapStringInterfaceCmd(ctx, "hello")
	if err := ask(ctx, rdb, hello); errors.Is(err, shard.ErrUnavailable) {
		return "", err
	}
	name, _ := hello.Val()["mode"].(string) // a server that does not say is taken as it comes
	return mode(name), nil
}

// ask runs a command until ctx ends, which go-redis does not do by itself. Closing rdb ends what is left of it.
func ask(ctx context.Context, rdb redis.UniversalClient, command redis.Cmder) error {
	asking, cancel := context.WithCancel(context.WithoutCancel(ctx)) // no deadline, lest it pass for a silent server
	defer cancel()
	answered := make(chan error, 1)
	go func() { answered <- rdb.Process(asking, command) }()
	select {
	case err := <-answered:
		if err != nil {
			return shard.Classify(err)
		}
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%w: start-up was cut short: %w", shard.ErrUnavailable, ctx.Err())
	}
}
