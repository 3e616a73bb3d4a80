package outbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/holdfast/holdfast/internal/store"
	"github.com/holdfast/holdfast/outbox/internal/hint"
	"github.com/holdfast/holdfast/outbox/internal/worker"
)

// The errors that callers match with errors.Is.
var (
	// ErrClosed means that a closed Box was asked to run jobs.
	ErrClosed = worker.ErrClosed
	// ErrCancelled is the context.Cause of the context of a handler whose job was cancelled.
	ErrCancelled = worker.ErrCancelled
	// ErrNotFound means that there is no such job or schedule.
	ErrNotFound = errors.New("outbox: not found")
	// ErrSchema means that the tables are missing, or belong to another version. The message says what to do.
	ErrSchema = store.ErrSchema
)

// Store is an outbox's tables in one database. The postgres, mysql and sqlite packages make them.
type Store = store.Holder

// Migration is one step of the schema: a file's Name and its SQL. A store's Migrations returns them.
type Migration = store.Migration

// Box is one process's access to an outbox. It is safe for concurrent use.
type Box struct {
	door
	config
	store *store.Store
	hub   *hint.Hub
	err   error // in its options

	*registry
	audience          audience
	lines             lockLines
	completed, failed atomic.Int64

	worker    atomic.Pointer[worker.Worker]
	lifecycle chan struct{} // held by Start, and by a Drain that has a worker of its own
	started   bool          // guarded by lifecycle

	open   context.Context // ends when Close is called
	refuse context.CancelFunc
}

// New returns a Box. It does no I/O; a bad store or option fails the Box's calls.
func New(s Store, options ...Option) *Box {
	b := &Box{registry: newRegistry(), lines: lockLines{lines: map[string]*lockLine{}}, lifecycle: make(chan struct{}, 1)}
	b.open, b.refuse = context.WithCancel(context.Background())
	var err error
	if b.config, err = newConfig(options); err != nil {
		b.err = fmt.Errorf("outbox: %w", err)
	}
	b.store = store.Of(s)
	b.err = cmp.Or(b.store.Check(), b.err)
	b.door = b.doorFor("", nil)
	if b.store.Hints != nil {
		b.hints = slices.Insert(b.hints, 0, b.store.Hints)
	}
	b.hub = hint.New(hint.Config{Store: b.store, Transports: b.hints, Poll: b.poll, Log: b.log, Heard: func(note hint.Note) {
		if w := b.worker.Load(); w != nil {
			w.Heard(note)
		}
	}})
	return b
}

// Migrate creates or upgrades the tables. Many processes may call it at once, and it
// goes on from where it was cut short. Unless the store has a schema or prefix of
// its own, it also creates the table for bridge.Fence.
func (b *Box) Migrate(ctx context.Context) error {
	if b.err != nil {
		return b.err
	}
	if err := b.store.Migrate(ctx); err != nil || b.store.Qualified() != store.DefaultPrefix {
		return err
	}
	return b.store.MigrateFence(ctx)
}

// Start makes this process a worker for the names that have a handler, and has it tick its schedules, now or later.
// It returns once the worker runs; ctx bounds only that.
func (b *Box) Start(ctx context.Context) error {
	unlock, err := b.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if b.started {
		return errors.New("outbox: it has been started already")
	}
	_, err = b.startWorker(ctx, true)
	b.started = err == nil
	return err
}

func (b *Box) lock(ctx context.Context) (unlock func(), err error) {
	if b.err != nil {
		return nil, b.err
	}
	if b.open.Err() != nil {
		return nil, ErrClosed
	}
	select {
	case b.lifecycle <- struct{}{}:
		return func() { <-b.lifecycle }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (b *Box) startWorker(ctx context.Context, listen bool) (*worker.Worker, error) {
	handlers, schedules, err := b.duties()
	if err != nil {
		return nil, err
	}
	w, err := worker.New(ctx, worker.Config{
		Store: b.store, Concurrency: b.concurrency, Poll: b.poll, TTL: b.ttl, Log: b.log, Brief: !listen,
		Announce: b.hub.Announce, Saved: b.saved,
	}, handlers, schedules)
	if err != nil {
		return nil, err
	}

	b.mu.Lock()
	if b.open.Err() != nil {
		b.mu.Unlock()
		w.Discard()
		return nil, ErrClosed
	}
	defer b.mu.Unlock()
	b.worker.Store(w)
	for _, late := range b.handled[len(handlers):] {
		b.employ(late)
	}
	w.AddSchedules(b.schedules[len(schedules):]...)
	w.Start()
	if listen {
		b.hub.Listen()
	}
	return w, nil
}

// Counts is how many jobs finished during a Drain.
type Counts struct{ Completed, Failed int }

// Drain runs jobs until none that it has a handler for is due, and is meant for tests.
// It does not wait for delayed jobs, retries or limits; outboxtest skips such waits. It needs no Start.
func (b *Box) Drain(ctx context.Context) (Counts, error) {
	completed, failed := b.completed.Load(), b.failed.Load()
	err := b.drain(ctx)
	return Counts{Completed: int(b.completed.Load() - completed), Failed: int(b.failed.Load() - failed)}, err
}

func (b *Box) drain(ctx context.Context) error {
	unlock, err := b.lock(ctx)
	if err != nil {
		return err
	}
	if b.started {
		unlock()
		return b.worker.Load().Drain(ctx)
	}
	defer unlock()
	w, err := b.startWorker(ctx, false)
	if err != nil {
		return err
	}
	defer b.worker.Store(nil)
	err = w.Drain(ctx)
	return cmp.Or(err, w.Stop(ctx))
}

// Close stops taking jobs and waits for the running handlers until ctx ends. Then it ends
// their contexts, and waits up to 2 s more. An interrupted job goes back, without losing
// an attempt, once its handler returns; until then it keeps its keys, also after Close.
//
// The error matches ctx's if a handler was interrupted. Enqueue goes on working, without hints.
func (b *Box) Close(ctx context.Context) (err error) {
	b.mu.Lock()
	b.refuse()
	w := b.worker.Load()
	b.mu.Unlock()
	if w != nil {
		err = w.Stop(ctx)
	}
	b.hub.Close()
	b.audience.dismiss()
	return err
}
