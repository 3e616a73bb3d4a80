package jobs_test

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/database"
	"github.com/holdfast/holdfast/internal/store"
	"github.com/holdfast/holdfast/internal/testdb"
	"github.com/holdfast/holdfast/outbox"
)

const (
	// ttl is a worker's in the tests that wait it out. It is long enough to stay renewed on a busy machine.
	ttl = 3 * time.Second
	// moment is how long a test watches for something that must not happen.
	moment = 300 * time.Millisecond
	// patience bounds every wait for something that must happen.
	patience = 45 * time.Second
)

var (
	// noPoll leaves only hints to find a job.
	noPoll   = outbox.WithPollInterval(time.Hour)
	shortTTL = outbox.WithWorkerTTL(ttl)
	// noSweep keeps the sweep from hiding a wake that was lost.
	noSweep = outbox.WithWorkerTTL(time.Hour)
	servers = []testdb.Kind{testdb.Postgres, testdb.MySQL, testdb.MariaDB}
)

// env is one test on one database.
type env struct {
	*testing.T
	testdb.Database
	ctx context.Context
	db  *database.Database
	log *logBook
}

// each runs test on a migrated database of every kind, or of the given ones, beside other tests.
func each(t *testing.T, test func(env), kinds ...testdb.Kind) {
	eachEmpty(t, func(e env) {
		require.NoError(e, e.box().Migrate(e.ctx))
		test(e)
	}, kinds...)
}

func eachEmpty(t *testing.T, test func(env), kinds ...testdb.Kind) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d testdb.Database) { test(newEnv(t, d)) }, targets(kinds)...)
}

// targets has every test for PostgreSQL run behind PgBouncer too.
func targets(kinds []testdb.Kind) []testdb.Kind {
	if len(kinds) == 0 {
		kinds = testdb.DefaultKinds
	}
	if slices.Contains(kinds, testdb.Postgres) {
		return append(slices.Clip(kinds), testdb.PgBouncer)
	}
	return kinds
}

// eachAlone is each for a test that keeps the machine busy: it runs beside no other, on one database at a time.
func eachAlone(t *testing.T, test func(env), kinds ...testdb.Kind) {
	var turn sync.Mutex
	testdb.Each(t, func(t *testing.T, d testdb.Database) {
		turn.Lock()
		t.Cleanup(turn.Unlock)
		e := newEnv(t, d)
		require.NoError(e, e.box().Migrate(e.ctx))
		test(e)
	}, targets(kinds)...)
}

func newEnv(t *testing.T, d testdb.Database) env {
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	t.Cleanup(cancel)
	e := env{T: t, Database: d, ctx: ctx, log: new(logBook)}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%.4000s", e.log.String())
		}
	})
	return e.at(d.URL)
}

// at returns the env with a new pool, which leads to address.
func (e env) at(address string) env {
	db, err := database.Open(e.ctx, address)
	require.NoError(e, err)
	e.Cleanup(db.Close)
	e.db, e.URL = db, address
	return e
}

// with returns the env with a new pool that has the given parameters in its URL.
func (e env) with(parameters string) env {
	base, query, _ := strings.Cut(e.URL, "?")
	values, err := url.ParseQuery(parameters + "&" + query)
	require.NoError(e, err)
	for name := range values {
		values.Set(name, values.Get(name)) // the first of them
	}
	return e.at(base + "?" + values.Encode())
}

func (e env) store() outbox.Store { return e.db.Store(store.DefaultPrefix) }

// box returns a new Box, which shares only the pool with the others.
func (e env) box(options ...outbox.Option) *outbox.Box { return e.boxOn(e.store(), options...) }

func (e env) boxOn(s outbox.Store, options ...outbox.Option) *outbox.Box {
	box := outbox.New(s, append(options, outbox.WithLogger(slog.New(slog.NewTextHandler(e.log, nil))))...)
	e.Cleanup(func() { _ = box.Close(e.ctx) }) // which has ended, so that handlers are interrupted
	return box
}

func (e env) start(box *outbox.Box) {
	e.Helper()
	require.NoError(e, box.Start(e.ctx))
}

func (e env) drain(box *outbox.Box, completed, failed int) {
	e.Helper()
	counts, err := box.Drain(e.ctx)
	require.NoError(e, err)
	require.Equal(e, outbox.Counts{Completed: completed, Failed: failed}, counts)
}

func (e env) begin() *sql.Tx {
	e.Helper()
	tx, err := e.db.SQL.BeginTx(e.ctx, nil)
	require.NoError(e, err)
	e.Cleanup(func() { _ = tx.Rollback() })
	return tx
}

func (e env) exec(statement string) {
	e.Helper()
	_, err := e.db.SQL.ExecContext(e.ctx, statement)
	require.NoError(e, err)
}

// value returns the one value that a query yields.
func (e env) value(query string) (value string) {
	e.Helper()
	require.NoError(e, e.db.SQL.QueryRowContext(e.ctx, query).Scan(&value))
	return value
}

func (e env) count(rows string) string { return e.value("SELECT count(*) FROM " + rows) }

// stats returns a name's counts, without the age.
func (e env) stats(name string) outbox.Stats {
	e.Helper()
	all, err := outbox.New(e.store()).Stats(e.ctx)
	require.NoError(e, err)
	stats := all[name]
	stats.OldestDue = 0
	return stats
}

// until waits for get to return want.
func until[T comparable](e env, want T, get func() T) {
	e.Helper()
	for deadline := time.Now().Add(patience); get() != want; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			require.Equal(e, want, get())
		}
	}
}

func (e env) untilStats(name string, want outbox.Stats) {
	e.Helper()
	until(e, want, func() outbox.Stats { return e.stats(name) })
}

func (e env) untilCount(rows string, want int) {
	e.Helper()
	until(e, fmt.Sprint(want), func() string { return e.count(rows) })
}

func receive[T any](e env, from <-chan T) (value T) {
	e.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		require.FailNow(e, "nothing came")
	}
	return value
}

func silence[T any](e env, from <-chan T) {
	e.Helper()
	select {
	case value := <-from:
		assert.Failf(e, "something came", "%+v", value)
	case <-time.After(moment):
	}
}

// task is the payload of most tests.
type task struct {
	N    int
	Keys []string `json:",omitempty"`
	Text string   `json:",omitempty"`
}

type (
	job  = outbox.Job[task]
	spec = outbox.Spec[task]
	jobs = outbox.Definition[task]
)

var (
	plain = spec{Name: "plain"}
	keyed = keyedAs("keyed")
)

func keyedAs(name string) spec {
	return spec{Name: name, Timeout: time.Hour, Backoff: outbox.Fixed(0), MutexKeys: func(t task) []string { return t.Keys }}
}

func key(n int, keys ...string) task { return task{N: n, Keys: keys} }

// tasks returns tasks with the numbers from 0 to n-1.
func tasks(n int, keys ...string) []task {
	list := make([]task, n)
	for i := range list {
		list[i] = key(i, keys...)
	}
	return list
}

func (e env) enqueue(d *jobs, payload task, options ...outbox.EnqueueOption) outbox.Result {
	e.Helper()
	result, err := d.Enqueue(e.ctx, outbox.NoTx, payload, options...)
	require.NoError(e, err)
	return result
}

func (e env) enqueueMany(d *jobs, payloads ...task) []outbox.Result {
	e.Helper()
	results, err := d.EnqueueMany(e.ctx, outbox.NoTx, payloads)
	require.NoError(e, err)
	return results
}

func succeed(context.Context, *job) error { return nil }

// record handles jobs by passing them on.
func record[T any](d *outbox.Definition[T], options ...outbox.HandlerOption) <-chan *outbox.Job[T] {
	ran := make(chan *outbox.Job[T], 20_000)
	d.Handle(func(_ context.Context, j *outbox.Job[T]) error {
		ran <- j
		return nil
	}, options...)
	return ran
}

// call is a handler that waits for the test to end it.
type call struct {
	*job
	ctx context.Context
	end chan<- error
}

// puppet handles jobs with handlers that the test controls, and that ignore their context.
func (e env) puppet(d *jobs, options ...outbox.HandlerOption) <-chan call {
	calls := make(chan call, 20_000)
	d.Handle(func(ctx context.Context, j *job) error {
		end := make(chan error, 1)
		calls <- call{j, ctx, end}
		select {
		case err := <-end:
			return err
		case <-e.ctx.Done():
			return e.ctx.Err()
		}
	}, options...)
	return calls
}

// expect returns the next call, which must be for the task with number n.
func (e env) expect(calls <-chan call, n int) call {
	e.Helper()
	c := receive(e, calls)
	require.Equal(e, n, c.Payload.N)
	return c
}

// numbers returns the numbers of the jobs that have run, sorted.
func numbers(ran <-chan *job) (list []int) {
	for range len(ran) {
		list = append(list, (<-ran).Payload.N)
	}
	slices.Sort(list)
	return list
}

// logBook collects what the boxes of a test log.
type logBook struct {
	mu   sync.Mutex
	text bytes.Buffer
	// deaf stands in for the line that every worker logs behind a pooler.
	deaf atomic.Bool
}

func (l *logBook) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte("cannot listen through a connection pooler")) {
		l.deaf.Store(true)
		return len(p), nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBook) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}
