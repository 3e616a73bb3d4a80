// Package holdfast gives services mutexes and semaphores on Redis, with fair
// priority queues, self-renewing leases, fencing tokens, status and events.
//
// Open a [Factory] once, and take handles from it as needed:
//
//	f, err := holdfast.Open(ctx, "redis://localhost:6379")
//	...
//	defer f.Close()
//	err = f.Mutex("invoice:42").Do(ctx, func(ctx context.Context) error {
//		return charge(ctx) // ctx ends if the lock is lost
//	})
//
// The methods of the handles are in packages [mutex] and [semaphore].
package holdfast

import (
	"context"

	"github.com/redis/go-redis/v9"

	"github.com/holdfast/holdfast/internal/server"
	"github.com/holdfast/holdfast/mutex"
	"github.com/holdfast/holdfast/semaphore"
	"github.com/holdfast/holdfast/waitqueue"
)

// Factory makes handles on locks, and renews and batches for all of them. It is
// safe for concurrent use. A process needs one, and gains most from having just one.
type Factory struct{ engine *waitqueue.Engine }

// Open connects to the Redis at a redis://, rediss:// (TLS) or unix:// URL, and
// returns a factory that owns the connection. ctx bounds start-up only.
func Open(ctx context.Context, url string, options ...FactoryOption) (*Factory, error) {
	rdb, err := server.Dial(url)
	if err != nil {
		return nil, err
	}
	return start(ctx, rdb, rdb.Close, options)
}

// New returns a factory that borrows rdb, and never closes or reconfigures it.
// ctx bounds start-up only.
func New(ctx context.Context, rdb redis.UniversalClient, options ...FactoryOption) (*Factory, error) {
	return start(ctx, rdb, func() error { return nil }, options)
}

func start(ctx context.Context, rdb redis.UniversalClient, hangUp func() error, options []FactoryOption) (*Factory, error) {
	engine, err := waitqueue.Start(ctx, rdb, hangUp, options...)
	if err != nil {
		return nil, err
	}
	return &Factory{engine: engine}, nil
}

// Mutex returns a handle on the named mutex. It is cheap and does no I/O.
func (f *Factory) Mutex(name string, options ...Option) *Mutex {
	return mutex.New(f.engine, name, options...)
}

// Semaphore returns a handle on the named semaphore with size permits. It is
// cheap and does no I/O.
func (f *Factory) Semaphore(name string, size int, options ...Option) *Semaphore {
	return semaphore.New(f.engine, name, size, options...)
}

// Shutdown ends waits and refuses new acquires with ErrClosed, waits for holders
// to release, and closes. If ctx ends first, it closes all the same and returns
// ctx's error. It does not wait for leases with a fixed TTL, except inside Do.
func (f *Factory) Shutdown(ctx context.Context) error { return f.engine.Shutdown(ctx) }

// Close ends waits, subscriptions and the contexts of leases, and gives holders
// half a second to release. It frees no lock under a holder that may be running:
// what is not released stays in Redis until it expires.
func (f *Factory) Close() error { return f.engine.Close() }
