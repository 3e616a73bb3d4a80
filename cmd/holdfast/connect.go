package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/database"
	"github.com/holdfast/holdfast/outbox"
)

// connectTimeout bounds the first contact with a server.
const connectTimeout = 10 * time.Second

const defaultTablePrefix = "holdfast_"

// app is what all commands share: where they write, and the flags that say which servers they use.
type app struct {
	stdout, stderr io.Writer
	json           bool

	redis, database     source
	prefix              string
	tablePrefix, schema string
	creating            bool // the command may create an SQLite file
}

func (a *app) addFlags(flags *pflag.FlagSet) {
	a.redis.variable, a.database.variable = "REDIS_URL", "DATABASE_URL"
	flags.Var(&a.redis, "redis", "`URL` of Redis, Sentinel or Cluster, such as redis://localhost:6379 (default $REDIS_URL)")
	flags.Var(&a.database, "database", "`URL` of the database: postgres://..., mysql://... or sqlite:PATH (default $DATABASE_URL)")
	flags.StringVar(&a.prefix, "prefix", "holdfast", "the `PREFIX` of the locks' keys")
	flags.StringVar(&a.tablePrefix, "table-prefix", defaultTablePrefix, "the `PREFIX` of the outbox's tables")
	flags.StringVar(&a.schema, "schema", "", "the PostgreSQL `SCHEMA` of the outbox's tables")
	flags.BoolVar(&a.json, "json", false, "print JSON, for scripts")
}

func (a *app) openLocks(ctx context.Context) (*holdfast.Factory, error) {
	url, given := a.redis.lookUp()
	if !given {
		return nil, errors.New("which Redis? Give --redis URL or set REDIS_URL, such as redis://localhost:6379")
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	return holdfast.Open(ctx, url, holdfast.WithPrefix(a.prefix))
}

// embedRedis has the command use a Redis in this process, until stop is called.
func (a *app) embedRedis() (stop func(), err error) {
	embedded, err := miniredis.Run()
	if err != nil {
		return nil, err
	}
	a.note("Using an embedded Redis, which is not durable: its locks end with this process. Give --redis URL to use your own.")
	return embedded.Close, a.redis.Set(embedded.Addr())
}

// openStore does no I/O.
func (a *app) openStore(ctx context.Context) (*database.Database, database.Store, error) {
	url, given := a.database.lookUp()
	if !given {
		return nil, nil, errors.New("which database? Give --database URL or set DATABASE_URL, such as postgres://user@localhost/shop")
	}
	db, err := database.Open(ctx, url)
	if err != nil {
		return nil, nil, err
	}
	store, err := db.StoreIn(a.schema, a.tablePrefix)
	if err != nil {
		db.Close()
	}
	return db, store, err
}

func (a *app) openJobs(ctx context.Context) (box *outbox.Box, closeBox func(), err error) {
	db, store, err := a.openStore(ctx)
	if err != nil {
		return nil, nil, err
	}
	if db.Absent && !a.creating {
		db.Close()
		return nil, nil, errors.New("there is no such SQLite file; check --database or DATABASE_URL, or run holdfast migrate to create it")
	}
	first, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if err := db.SQL.PingContext(first); err != nil {
		db.Close()
		return nil, nil, fmt.Errorf("cannot use the database: %w\nCheck that it is running, and that --database or DATABASE_URL is right", err)
	}
	box = outbox.New(store, outbox.WithLogger(a.logger()))
	return box, func() {
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = box.Close(last) // it runs no jobs, and only has hints to send
		db.Close()
	}, nil
}

func (a *app) logger() *slog.Logger { return slog.New(slog.NewTextHandler(a.stderr, nil)) }

type runE = func(command *cobra.Command, args []string) error

// withLocks returns a command's function, which calls fn with a connection to Redis.
func (a *app) withLocks(fn func(ctx context.Context, f *holdfast.Factory, args []string) error) runE {
	return func(command *cobra.Command, args []string) error {
		f, err := a.openLocks(command.Context())
		if err != nil {
			return err
		}
		defer f.Close()
		return fn(command.Context(), f, args)
	}
}

// withJobs is withLocks for the database.
func (a *app) withJobs(fn func(ctx context.Context, box *outbox.Box, args []string) error) runE {
	return func(command *cobra.Command, args []string) error {
		box, closeBox, err := a.openJobs(command.Context())
		if err != nil {
			return err
		}
		defer closeBox()
		return fn(command.Context(), box, args)
	}
}
