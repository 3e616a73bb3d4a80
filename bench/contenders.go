package main

import (
	"context"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/bsm/redislock"
	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/redis/rueidis/rueidislock"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/objectlock"
)

// peerTTL matches holdfast's default.
const peerTTL = 15 * time.Second

// client is one connection of one library. lock waits for the named lock.
type client struct {
	lock  func(ctx context.Context, name string) (unlock func() error, err error)
	close func() error
}

type contender struct {
	name    string
	connect func(ctx context.Context, url string) (client, error)
}

var (
	holdfastMutex     = contender{"holdfast", withOwnConnection(lockMutex)}
	holdfastSemaphore = contender{"holdfast", withOwnConnection(takePermits)}
	holdfastReader    = contender{"holdfast", withOwnConnection(lockToRead)}
	holdfastSharer    = contender{"holdfast", withOwnConnection(shareOneLock)}
	holdfastObject    = contender{"holdfast", withOwnConnection(lockObject)}
	holdfastBorrowed  = contender{"holdfast", withBorrowedClient}

	peers = []contender{
		{"redsync", withRedsync},
		{"redislock", withRedislock(nil)},
		{"redislock, auto-pipelined", withRedislock(redis.DefaultBlockingAutoPipelineOptions())},
		{"redislock, full duplex", withRedislock(&redis.AutoPipelineOptions{FullDuplex: true})},
		{"rueidislock", withRueidislock},
	}
)

type acquirer func(ctx context.Context, f *holdfast.Factory, name string) (*holdfast.Lease, error)

func lockMutex(ctx context.Context, f *holdfast.Factory, name string) (*holdfast.Lease, error) {
	return f.Mutex(name).Lock(ctx)
}

func takePermits(ctx context.Context, f *holdfast.Factory, name string) (*holdfast.Lease, error) {
	return f.Semaphore(name, 3).Acquire(ctx, 2)
}

func lockToRead(ctx context.Context, f *holdfast.Factory, name string) (*holdfast.Lease, error) {
	return f.RWMutex(name).RLock(ctx)
}

func shareOneLock(ctx context.Context, f *holdfast.Factory, _ string) (*holdfast.Lease, error) {
	return lockToRead(ctx, f, "bench:shared")
}

func lockObject(ctx context.Context, f *holdfast.Factory, name string) (*holdfast.Lease, error) {
	return f.Objects("bench:objects").Lock(ctx, objectlock.Exclusive, []string{name, "EU"})
}

func (acquire acquirer) client(f *holdfast.Factory, hangUp func() error) client {
	return client{close: hangUp, lock: func(ctx context.Context, name string) (func() error, error) {
		lease, err := acquire(ctx, f, name)
		return func() error { return lease.Release(ctx) }, err
	}}
}

func withOwnConnection(acquire acquirer) func(context.Context, string) (client, error) {
	return func(ctx context.Context, url string) (client, error) {
		f, err := holdfast.Open(ctx, url)
		if err != nil {
			return client{}, err
		}
		return acquire.client(f, f.Close), nil
	}
}

func withBorrowedClient(ctx context.Context, url string) (client, error) {
	rdb, err := dial(url)
	if err != nil {
		return client{}, err
	}
	f, err := holdfast.New(ctx, rdb)
	if err != nil {
		return client{}, errors.Join(err, rdb.Close())
	}
	return acquirer(lockMutex).client(f, func() error { return errors.Join(f.Close(), rdb.Close()) }), nil
}

// dial returns a go-redis client with a larger pool than the default, which suits the peers.
func dial(url string) (redis.UniversalClient, error) {
	const poolSize = 64
	if strings.Contains(url, "addr=") {
		options, err := redis.ParseClusterURL(url)
		if err != nil {
			return nil, err
		}
		options.PoolSize = poolSize
		return redis.NewClusterClient(options), nil
	}
	options, err := redis.ParseURL(url)
	if err != nil {
		return nil, err
	}
	options.PoolSize = poolSize
	return redis.NewClient(options), nil
}

func withRedsync(_ context.Context, url string) (client, error) {
	rdb, err := dial(url)
	if err != nil {
		return client{}, err
	}
	locks := redsync.New(goredis.NewPool(rdb))
	return client{close: rdb.Close, lock: func(ctx context.Context, name string) (func() error, error) {
		m := locks.NewMutex(name, redsync.WithExpiry(peerTTL), redsync.WithTries(math.MaxInt), redsync.WithRetryDelay(time.Millisecond))
		return func() error { _, err := m.UnlockContext(ctx); return err }, m.LockContext(ctx)
	}}, nil
}

func withRedislock(pipelining *redis.AutoPipelineOptions) func(context.Context, string) (client, error) {
	return func(_ context.Context, url string) (client, error) {
		rdb, err := dial(url)
		if err != nil {
			return client{}, err
		}
		locks := redislock.New(rdb)
		if pipelining != nil {
			pipeliner, err := rdb.AutoPipelineWithOptions(pipelining)
			if err != nil {
				return client{}, errors.Join(err, rdb.Close())
			}
			locks = redislock.New(pipeliner)
		}
		options := &redislock.Options{RetryStrategy: redislock.LinearBackoff(time.Millisecond)}
		return client{close: rdb.Close, lock: func(ctx context.Context, name string) (func() error, error) {
			lock, err := locks.Obtain(ctx, name, peerTTL, options)
			return func() error { return lock.Release(ctx) }, err
		}}, nil
	}
}

func withRueidislock(_ context.Context, url string) (client, error) {
	options, err := rueidis.ParseURL(url)
	if err != nil {
		return client{}, err
	}
	locks, err := rueidislock.NewLocker(rueidislock.LockerOption{
		ClientOption: options, KeyMajority: 1, NoLoopTracking: true, KeyValidity: peerTTL, TryNextAfter: time.Second,
	})
	if err != nil {
		return client{}, err
	}
	return client{
		close: func() error { locks.Close(); return nil },
		lock: func(ctx context.Context, name string) (func() error, error) {
			_, unlock, err := locks.WithContext(ctx, name)
			return func() error { unlock(); return nil }, err
		},
	}, nil
}
