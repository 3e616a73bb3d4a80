package main

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/holdfast/holdfast/internal/database"
	"github.com/holdfast/holdfast/internal/store"
	"github.com/holdfast/holdfast/internal/testdb"
	"github.com/holdfast/holdfast/outbox"
)

// site is the one server that is running.
type site struct {
	server *testdb.Server // nil for SQLite
}

func (s *site) moveTo(kind testdb.Kind) (err error) {
	if s.server != nil && s.server.Kind == kind {
		return nil
	}
	s.close()
	if kind == testdb.SQLite {
		return nil
	}
	program, found := testdb.Find(kind)
	if !found {
		return fmt.Errorf("no %s server is installed", kind)
	}
	s.server, err = program.Start(testdb.Durable)
	return err
}

func (s *site) close() {
	if s.server != nil {
		s.server.Stop()
		s.server = nil
	}
}

func (s *site) name() string {
	if s.server == nil {
		return string(testdb.SQLite)
	}
	return s.server.Name
}

// arena is an empty database for one measurement.
type arena struct {
	*database.Database
	url   string
	store database.Store
}

func (s *site) measure(ctx context.Context, m measure) (float64, error) {
	dir, err := os.MkdirTemp("", "holdfast-bench-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	url := "sqlite:" + filepath.Join(dir, "jobs.db")
	if s.server != nil {
		if url, err = s.server.NewDatabase(ctx); err != nil {
			return 0, err
		}
	}
	a, err := enter(ctx, url)
	if err != nil {
		return 0, err
	}
	defer a.Close()
	defer a.empty(ctx)
	runtime.GC()
	return m(ctx, a)
}

func enter(ctx context.Context, url string) (*arena, error) {
	settings := ""
	if strings.HasPrefix(url, "postgres") {
		settings = "&pool_max_conns=20"
	}
	db, err := database.Open(ctx, url+settings)
	if err != nil {
		return nil, err
	}
	if db.Pool == nil {
		db.SQL.SetMaxIdleConns(20)
	}
	return &arena{db, url, db.Store(store.DefaultPrefix)}, nil
}

// empty drops the tables, so that the server's clean-up does not run into the next measurement.
func (a *arena) empty(ctx context.Context) {
	for _, table := range []string{"holdfast_jobs", "holdfast_history", "holdfast_job_ids", "holdfast_errors", "river_job", "plain_jobs"} {
		_, _ = a.SQL.ExecContext(ctx, "DROP TABLE "+table) // most do not exist
	}
}

// settle gives the planner its statistics, and writes out what loading the jobs has left in memory.
func (a *arena) settle(ctx context.Context) error {
	if a.Family != store.Postgres {
		return nil
	}
	_, err := a.Pool.Exec(ctx, "ANALYZE; CHECKPOINT")
	return err
}

// holdSnapshot opens a transaction, as a long report or a dump does.
func (a *arena) holdSnapshot(ctx context.Context) (end func(), err error) {
	tx, err := a.SQL.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead})
	if err != nil {
		return nil, err
	}
	_, err = tx.ExecContext(ctx, "SELECT 1")
	return func() { _ = tx.Rollback() }, err
}

var quiet = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))

func (a *arena) box(ctx context.Context, options ...outbox.Option) (*outbox.Box, error) {
	box := outbox.New(a.store, append(options, outbox.WithLogger(quiet))...)
	return box, box.Migrate(ctx)
}

// order is every job's payload.
type order struct {
	Number  int    `json:"number"`
	Padding string `json:"padding,omitempty"`
}

func (order) Kind() string { return "order" }
