package holdfast

import (
	"context"

	"github.com/redis/go-redis/v9"

	"github.com/holdfast/holdfast/internal/server"
	"github.com/holdfast/holdfast/mutex"
	"github.com/holdfast/holdfast/objectlock"
	"github.com/holdfast/holdfast/semaphore"
	"github.com/holdfast/holdfast/waitqueue"
)

// Factory makes handles on locks, and renews and batches for all of them. It is
// safe for concurrent use. A process needs one, and gains most from having just one.
type Factory struct{ engine *waitqueue.Engine }

// Open connects to the Redis at a URL, and returns a factory that owns the
// connection. ctx bounds start-up only. Write rediss in place of redis for TLS.
//
//	redis://user:password@host:6379/0                 a server, or any node of a Cluster
//	unix:///run/redis.sock                            a server
//	redis+sentinel://user:password@s1,s2:26379/NAME/0 the primary that Sentinels call NAME
//	redis+cluster://user:password@n1:7000,n2:7001     a Cluster
//
// The URLs and options of go-redis work too, for all three kinds.
func Open(ctx context.Context, url string, options ...FactoryOption) (*Factory, error) {
	rdb, err := server.Dial(ctx, url)
	if err != nil {
		return nil, err
	}
	return start(ctx, rdb, true, options)
}

// New returns a factory that borrows rdb, and never closes or reconfigures it.
// ctx bounds start-up only.
func New(ctx context.Context, rdb redis.UniversalClient, options ...FactoryOption) (*Factory, error) {
	return start(ctx, rdb, false, options)
}

func start(ctx context.Context, rdb redis.UniversalClient, owned bool, options []FactoryOption) (*Factory, error) {
	engine, err := waitqueue.Start(ctx, rdb, owned, options...)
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

// RWMutex returns a handle on the named reader-writer mutex. It is cheap and does no I/O.
func (f *Factory) RWMutex(name string, options ...Option) *RWMutex {
	return mutex.NewRW(f.engine, name, options...)
}

// LockAll waits for up to 1,000 mutexes, all or none, and returns one lease that ends if any is
// lost. It takes them in byte order, so callers that list them in different orders cannot deadlock.
func (f *Factory) LockAll(ctx context.Context, names []string, options ...Option) (*Lease, error) {
	return f.engine.LockAll(ctx, names, options)
}

// DoAll runs fn under LockAll, as a mutex's Do does.
func (f *Factory) DoAll(ctx context.Context, names []string, fn func(context.Context) error, options ...Option) error {
	return f.engine.DoAll(ctx, names, fn, options)
}

// Objects returns a handle on the object locks of one name. It is cheap and does no I/O.
func (f *Factory) Objects(name string, options ...Option) *objectlock.Table {
	return objectlock.New(f.engine, name, options...)
}

// ListObjects returns the object locks that are held, by name and then oldest first.
// It reads a page at a time, so a lock that comes, goes or is promoted meanwhile may be left out.
func (f *Factory) ListObjects(ctx context.Context, filter objectlock.Filter) ([]objectlock.Lock, error) {
	return f.engine.ListObjects(ctx, filter.Name, filter.Owner)
}

// AcceptTopology has all clients of the prefix go on at once with the replicas and Sentinels that Redis
// has now, without the pause. It is for an operator who has removed some, and knows that none took over.
func (f *Factory) AcceptTopology(ctx context.Context) error { return f.engine.AcceptTopology(ctx) }

// Shutdown ends waits and refuses new acquires with ErrClosed, waits for holders
// to release, and closes. If ctx ends first, it closes all the same and returns
// ctx's error. It does not wait for leases with a fixed TTL, except inside Do.
func (f *Factory) Shutdown(ctx context.Context) error { return f.engine.Shutdown(ctx) }

// Close ends waits, subscriptions and the contexts of leases, and gives holders
// half a second to release. It frees no lock under a holder that may be running:
// what is not released stays in Redis until it expires.
func (f *Factory) Close() error { return f.engine.Close() }
