// Package worker claims jobs, gives them turns within the limits, and records their results.
//
// A Worker has four goroutines besides its handlers'. The claimer (claimer.go) makes
// one claim at a time, the saver (saver.go) one save, the keeper (keeper.go) shows
// that the worker lives, and the janitor deletes old history.
package worker

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/holdfast/holdfast/internal/bell"
	"github.com/holdfast/holdfast/internal/store"
	"github.com/holdfast/holdfast/outbox/internal/hint"
)

// Config is what a Worker needs.
type Config struct {
	Store       *store.Store
	Concurrency int
	Poll        time.Duration
	// TTL is how long after its last heartbeat a worker is taken for dead.
	TTL time.Duration
	Log *slog.Logger
	// Brief says that the worker may be gone in a moment, and so must recover dead workers' jobs at once.
	Brief bool
	// Announce tells every worker, this one included, of jobs that became due.
	Announce func(hint.Note)
	// Saved is told of the results that counted. It must keep neither the slice nor the jobs.
	Saved func([]store.Result)
}

// patience is how long a call to the database may take, and one of the worker's transactions may stall.
func (c Config) patience() time.Duration { return c.TTL / 3 }

// Handler runs the jobs of one name.
type Handler struct {
	Name        string
	Concurrency int // 0 for no limit of its own
	Lane        string
	LaneSize    int
	Limits      store.Limits // over all workers
	// Run fills in the turn's result, however it ends.
	Run func(*Turn)
}

// Worker is one process's worker for one outbox.
type Worker struct {
	Config
	id      int64
	session *store.Session

	life      context.Context // of the calls to the database
	quit      context.CancelFunc
	work      context.Context // of the handlers
	interrupt context.CancelCauseFunc
	open      context.Context // ends when Stop is called
	stop      context.CancelFunc
	handlers  sync.WaitGroup
	done      chan struct{}
	err       error // why it did not end cleanly; set before done

	claimer, saver, keeper bell.Bell

	mu         sync.Mutex // guards what follows
	term       term
	quarantine quarantine
	roster
	turns
	agenda
	unsaved    []store.Result
	saving     int       // how many results have not been saved, those on their way included
	registered bool      // the worker has its row, as far as it knows
	newcomers  []Handler // not yet registered
	trouble    error     // the database's last, while it lasts
}

// New registers a worker; ctx bounds only that. Either Start or Discard must follow.
func New(ctx context.Context, config Config, handlers []Handler, schedules []store.Schedule) (*Worker, error) {
	session, err := config.Store.Connect(ctx, config.patience())
	if err != nil {
		return nil, err
	}
	w := &Worker{
		Config: config, session: session, id: 1 + rand.Int64N(1<<63-1), //nolint:gosec // ChaCha8, seeded by the system
		done: make(chan struct{}), claimer: bell.New(), saver: bell.New(), keeper: bell.New(),
		roster: newRoster(config.Concurrency), newcomers: handlers,
	}
	w.life, w.quit = context.WithCancel(context.Background())
	w.work, w.interrupt = context.WithCancelCause(context.Background())
	w.open, w.stop = context.WithCancel(context.Background())
	w.started, w.timers, w.pauses = map[*Turn]struct{}{}, map[string]*time.Timer{}, map[string]bool{}
	if err := w.beat(ctx); err != nil {
		w.dismantle()
		return nil, fmt.Errorf("outbox: cannot start the worker: %w", err)
	}
	// Even a process that lives for only a moment gets its schedules going.
	w.AddSchedules(schedules...)
	if err := w.tick(ctx); err != nil {
		w.Discard()
		return nil, fmt.Errorf("outbox: cannot start the schedules: %w", err)
	}
	return w, nil
}

// Start begins to run jobs.
func (w *Worker) Start() { go w.run() }

// Discard ends a worker that was never started.
func (w *Worker) Discard() {
	w.stop()
	w.run()
}

func (w *Worker) run() {
	defer close(w.done)
	defer w.dismantle()
	var others sync.WaitGroup
	others.Go(w.saveResults)
	others.Go(w.keepAlive)
	others.Go(w.purgeHistory)
	w.err = w.claimJobs()
	w.handlers.Wait()
	w.quit()
	others.Wait()
	if w.err == nil {
		w.err = w.session.Retire(context.Background(), w.id)
	}
}

func (w *Worker) dismantle() {
	w.session.Close()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.endTerm(ErrClosed)
	for _, timer := range w.timers {
		timer.Stop()
	}
}

// Add gives a running worker another handler.
func (w *Worker) Add(h Handler) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.newcomers = append(w.newcomers, h)
	w.keeper.Ring()
}
