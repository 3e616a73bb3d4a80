package waitqueue

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"sync"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"

	"github.com/holdfast/holdfast/internal/bell"
	"github.com/holdfast/holdfast/internal/inbox"
	"github.com/holdfast/holdfast/internal/server"
	"github.com/holdfast/holdfast/internal/shard"
)

// Engine is one client of the locks in Redis. Programs use it as a holdfast.Factory.
type Engine struct {
	client   string // this engine's id in Redis
	label    string // the default owner
	defaults settings
	tracer   Tracer // or nil
	layout   shard.Layout
	lanes    []*lane

	life      context.Context // of the goroutines in workers
	stop      context.CancelFunc
	workers   sync.WaitGroup
	hangUp    func() error
	closeOnce func() error

	refusing chan struct{} // closed, under mu, when shutdown begins
	vacated  chan struct{} // closed once it has, and awaited is 0
	audience audience
	redial   bell.Bell // asks the inbox for a new connection

	mu      sync.Mutex // guards what follows, and the state of every ticket
	tickets map[uuid.UUID]*ticket
	awaited int // how many of them shutdown waits for
	keeper  keeper
}

// lane is an engine's way to one shard.
type lane struct {
	*shard.Shard
	engine *Engine

	// The keeper's, guarded by engine.mu.
	backlog  []*ticket // due for renewal
	couriers int

	mail mailCheck // guarded by engine.mu
}

// Start checks the server and starts an engine on it; ctx bounds only that. An
// engine that owns rdb closes it when it is done, also if it fails to start.
func Start(ctx context.Context, rdb redis.UniversalClient, owned bool, options ...FactoryOption) (*Engine, error) {
	hangUp := func() error { return nil }
	if owned {
		hangUp = rdb.Close
	}
	e, err := newEngine(rdb, owned, options)
	if err != nil {
		_ = hangUp()
		return nil, err
	}
	e.hangUp = hangUp
	// A borrowed client may ignore ctx on its sockets, so we cannot wait inside it.
	started := make(chan error, 1)
	e.workers.Go(func() { e.run(rdb, started) })
	select {
	case err = <-started:
	case <-ctx.Done():
		err = fmt.Errorf("%w: start-up was cut short: %w", ErrUnavailable, ctx.Err())
	}
	if err != nil {
		_ = e.Close()
		return nil, err
	}
	return e, nil
}

func newEngine(rdb redis.UniversalClient, owned bool, options []FactoryOption) (*Engine, error) {
	cfg, err := newConfig(options)
	if err != nil {
		return nil, err
	}
	shards, err := server.Shards(rdb)
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname() // only a label
	e := &Engine{
		client:   rand.Text()[:16],
		label:    fmt.Sprintf("%s:%d", host, os.Getpid()),
		defaults: cfg.defaults,
		tracer:   cfg.tracer,
		layout:   shard.Layout{Prefix: cfg.prefix, Shards: shards},
		refusing: make(chan struct{}),
		vacated:  make(chan struct{}),
		redial:   bell.New(),
		tickets:  map[uuid.UUID]*ticket{},
	}
	e.life, e.stop = context.WithCancel(context.Background())
	e.closeOnce = sync.OnceValue(e.close)
	e.keeper.init(e)
	e.audience.init(e)
	var convoys *shard.Convoys
	if shards > 1 {
		convoys = new(shard.Convoys)
	}
	for i := range shards {
		l := &lane{Shard: shard.New(rdb, e.layout, i, e.client), engine: e}
		l.Replication, l.Convoys, l.Private, l.NewEpoch = cfg.replication, convoys, owned, l.newEpoch
		e.lanes = append(e.lanes, l)
	}
	return e, nil
}

// run checks the server, starts the other workers and then serves the inbox.
func (e *Engine) run(rdb redis.UniversalClient, started chan<- error) {
	if err := e.check(rdb); err != nil {
		started <- err
		return
	}
	for _, s := range e.lanes {
		e.workers.Go(func() { s.Run(e.life) })
	}
	e.workers.Go(e.keeper.run)
	e.workers.Go(e.patrol)

	in := inbox.Inbox{Client: rdb, Channels: e.layout.Channels(e.client), Message: e.receive, Resumed: e.resume, Redial: e.redial}
	in.Run(e.life, func(err error) {
		if err != nil {
			err = shard.Classify(err)
		}
		started <- err
	})
}

func (e *Engine) check(rdb redis.UniversalClient) error {
	if err := server.Check(e.life, rdb, e.lanes[0].MostAcks > 0); err != nil {
		return err
	}
	errs := make([]error, min(len(e.lanes), 8)) // side by side, but few enough for a small connection pool
	var checks sync.WaitGroup
	for first := range errs {
		checks.Go(func() {
			for i := first; i < len(e.lanes) && errs[first] == nil; i += len(errs) {
				errs[first] = e.lanes[i].Check(e.life)
			}
		})
	}
	checks.Wait()
	return cmp.Or(errs...)
}

// register, unregister and allTickets need e.mu.

func (e *Engine) register(t *ticket) { t.twin, e.tickets[t.id] = e.tickets[t.id], t }

func (e *Engine) unregister(t *ticket) {
	first := e.tickets[t.id]
	switch {
	case first == t && t.twin == nil:
		delete(e.tickets, t.id)
	case first == t:
		e.tickets[t.id] = t.twin
	default:
		for before := first; before != nil; before = before.twin {
			if before.twin == t {
				before.twin = t.twin
			}
		}
	}
}

func (e *Engine) allTickets(yield func(*ticket) bool) {
	for _, t := range e.tickets {
		for ; t != nil; t = t.twin {
			if !yield(t) {
				return
			}
		}
	}
}

func (e *Engine) laneOf(field string) *lane { return e.lanes[e.layout.Index(field)] }

func isClosed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}
