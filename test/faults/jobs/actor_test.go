//go:build unix

package jobs_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/holdfast/holdfast/internal/database"
	"github.com/holdfast/holdfast/internal/store"
	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/outbox/redishint"
	"github.com/holdfast/holdfast/test/faults/internal/soak"
)

const (
	// ttl is the workers'.
	ttl = 3 * time.Second
	// retention is so short that the tables soon stop growing.
	retention = 5 * time.Second
	logFile   = "outbox.log"
)

// role is all that a child process is told.
type role struct {
	workload
	Name            string
	Producer        bool
	Serial          int64 // no other process of the run has it
	Database, Redis string
	Dir             string // of the history and the log
}

// workload is what the processes of a run have in common.
type workload struct {
	Plan soak.Plan
	Rate int // jobs a second, for each producer
	Flaw flaw
}

// flaw is a deliberate mistake, for the checker to catch.
type flaw string

const (
	forgetsJobs      flaw = "forgets jobs"
	enqueuesOutside  flaw = "enqueues outside the transaction"
	declaresFirstKey flaw = "declares only the first key"
)

// task is a job's payload.
type task struct {
	N         int64
	Born      soak.Instant
	Keys      []string      `json:",omitempty"`
	Lock      string        `json:",omitempty"`
	FailsOnce bool          `json:",omitempty"`
	Takes     time.Duration `json:",omitempty"`
	// Lingers is the age until which its handler runs. A repeat is thus over no later than the first run.
	Lingers time.Duration `json:",omitempty"`
}

// The names of the jobs.
const plain, keyed, locked = "plain", "keyed", "locked"

// actor is a child process.
type actor struct {
	role
	db      *database.Database
	rdb     *redis.Client
	box     *outbox.Box
	history *soak.Writer[record]
}

// play works or produces until it reads a line.
func play(encoded string) error {
	var a actor
	if err := json.Unmarshal([]byte(encoded), &a.role); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	go func() { _, _ = fmt.Scanln(); stop() }()
	if err := a.open(ctx); err != nil {
		return err
	}
	if a.Plan.Long() {
		go a.measure()
	}
	if a.Producer {
		return a.produce(ctx)
	}
	return a.work(ctx)
}

func (a *actor) open(ctx context.Context) error {
	log, logErr := os.OpenFile(filepath.Join(a.Dir, logFile), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	history, historyErr := soak.NewWriter[record](a.Dir)
	db, dbErr := database.Open(ctx, a.Database)
	if err := errors.Join(logErr, historyErr, dbErr); err != nil {
		return err
	}
	a.db, a.history, a.rdb = db, history, redis.NewClient(&redis.Options{Addr: a.Redis})
	slog.SetDefault(slog.New(slog.NewTextHandler(log, nil)).With("process", a.Name))
	a.box = outbox.New(db.Store(store.DefaultPrefix), outbox.WithWorkerTTL(ttl), outbox.WithHints(redishint.New(a.rdb)))
	return nil
}

func (a *actor) measure() {
	for range time.Tick(5 * time.Second) {
		a.history.Write(record{Process: a.Name, Usage: new(soak.Measure())})
	}
}

// spec is the same for all names, as a task says itself what it needs.
func (a *actor) spec(name string) outbox.Spec[task] {
	return outbox.Spec[task]{
		Name: name, Timeout: time.Minute, Backoff: outbox.Fixed(100 * time.Millisecond), KeepCompleted: retention,
		JobID: func(t task) string {
			if t.N%10 != 0 {
				return ""
			}
			return fmt.Sprint(t.N)
		},
		MutexKeys: func(t task) []string {
			if a.Flaw == declaresFirstKey {
				return t.Keys[:min(1, len(t.Keys))]
			}
			return t.Keys
		},
	}
}
